/** Splits at white space. Single and double quotes group; an unmatched one separates words. */
function quotedWords(line: string): string[] {
  const words: string[] = [];
  let word = '';
  for (let at = 0; at < line.length; at++) {
    const character = line.charAt(at);
    const last = `"'`.includes(character) ? line.indexOf(character, at + 1) : at;
    if (last < 0 || character.trim() === '') {
      words.push(word);
      word = '';
    } else {
      word += line.slice(at, last + 1);
      at = last;
    }
  }
  return [...words, word].filter((each) => each !== '');
}

/** The arguments of a command that runs without a shell. Nothing is expanded. */
export function splitWords(line: string): string[] {
  return quotedWords(line).map((word) => word.replace(/(["'])(.*?)\1/gs, '$2'));
}

/** The program's name as verdicts spell it: only quotes at either end are dropped. */
export function firstWord(line: string): string {
  const [word = ''] = quotedWords(line);
  return word.replace(/^["']/, '').replace(/["']$/, '');
}

// Rewords cordon's messages, which name its flags, for a caller who has only this package's options.

const OPTION_OF_FLAG = new Map([
  ['--allow', 'allowedHosts'],
  ['--allow-private', 'allowedPrivateHosts'],
  ['--rw', 'writablePaths'],
  ['--hide', 'blockedPaths'],
  ['--exec', 'allowedCommands'],
  ['--memory', 'limits.memory'],
  ['--cpus', 'limits.cpus'],
  ['--pids', 'limits.pids'],
  ['--timeout', 'timeout'],
  ['--profile', 'profile'],
]);

/** Flags that are told from the caller's own words, or from their other uses, by their context. */
const PHRASES: readonly (readonly [string | RegExp, string])[] = [
  ['--limits best-effort', 'limits.bestEffort'],
  ['work in -C ', 'work in cwd '],
  [/use -e .*/, 'use env'],
  ['share it with --ro', "share it with a profile's filesystem.ro"],
  [/\/dev\/fd\/\d+:\d+:\d+: env\.set/, 'env'],
];

/** `text` with its lines from cordon reworded. A flag that stands for no option stays. */
export function withOptionNames(text: string): string {
  return text.replace(/^cordon: .*/gm, (line) =>
    PHRASES.reduce((reworded, [phrase, option]) => reworded.replace(phrase, option), line).replace(
      /(?<=[ (])--[a-z-]+(?![\w=])/g,
      (flag) => OPTION_OF_FLAG.get(flag) ?? flag,
    ),
  );
}

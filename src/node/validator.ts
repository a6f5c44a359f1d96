import type { SandboxConfig } from './types.js';
import { firstWord } from './words.js';

export const DEFAULT_BLOCKED_COMMANDS: string[] = [
  'rm -rf /',
  'rm -rf /*',
  'rm -rf ~',
  'rm -rf ~/*',
  'mkfs',
  'dd if=/dev/zero',
  'dd if=/dev/random',
  ':(){ :|:& };:',
  'chmod -R 777 /',
  'chown -R',
  'sudo rm',
  'sudo dd',
  'sudo mkfs',
  'shutdown',
  'reboot',
  'halt',
  'poweroff',
  'init 0',
  'init 6',
];

export const DEFAULT_BLOCKED_PATHS: string[] = [
  '/etc/passwd',
  '/etc/shadow',
  '/etc/sudoers',
  '/root',
  '~/.ssh',
  '~/.gnupg',
  '~/.aws',
  '~/.config/gcloud',
  '/var/log',
  '/boot',
  '/sys',
  '/proc',
];

const NETWORK_COMMANDS = new Set([
  'curl',
  'wget',
  'nc',
  'netcat',
  'ssh',
  'scp',
  'sftp',
  'ftp',
  'telnet',
  'ping',
  'nslookup',
  'dig',
  'host',
  'traceroute',
  'tracepath',
  'nmap',
  'socat',
  'openssl',
  'node',
  'python',
  'python3',
  'ruby',
  'perl',
]);

type Rules = Partial<SandboxConfig>;

/** Each check returns the reason for a refusal, which callers match on. */
type Refusal = string | undefined;

/** Whether `line` has a separator, a pipe, a redirection or a substitution. */
export function containsShellMetacharacters(line: string): boolean {
  const substitution = line.indexOf('$(');
  return (
    [';', '|', '&', '`', '>', '<', '${'].some((mark) => line.includes(mark)) ||
    (substitution >= 0 && line.includes(')', substitution))
  );
}

function checkProgram(program: string, { allowedCommands, mode }: Rules): Refusal {
  if (allowedCommands && !allowedCommands.includes(program.toLowerCase())) {
    return `Command '${program}' not in allowlist`;
  }
  if (mode === 'network-isolated' && NETWORK_COMMANDS.has(program.toLowerCase())) {
    return `Network command '${program}' blocked in network-isolated mode`;
  }
  return undefined;
}

function checkText(line: string, { blockedCommands, blockedPaths }: Rules): Refusal {
  const text = line.trim().toLowerCase();
  const mentions = (part: string): boolean => text.includes(part.toLowerCase());

  const command = (blockedCommands ?? DEFAULT_BLOCKED_COMMANDS).find(mentions);
  if (command !== undefined) return `Blocked command pattern: ${command}`;
  const path = (blockedPaths ?? DEFAULT_BLOCKED_PATHS).find((blocked) =>
    mentions(blocked.replace('~', () => process.env.HOME ?? '')),
  );
  return path === undefined ? undefined : `Blocked path: ${path}`;
}

export function checkLine(line: string, rules: Rules): Refusal {
  if (line.trim() === '') return 'Empty command';
  if (!rules.allowShell && containsShellMetacharacters(line)) {
    return 'Shell metacharacters are not allowed';
  }
  return checkProgram(firstWord(line), rules) ?? checkText(line, rules);
}

/** No shell reads an argument list, so its punctuation is only text. */
export function checkArguments(argv: readonly string[], rules: Rules): Refusal {
  const [program] = argv;
  if (!program) return 'Empty command';
  return checkProgram(program, rules) ?? checkText(argv.join(' '), rules);
}

/** Judges a command by its text. That catches mistakes; only the sandbox stops an attacker. */
export class CommandValidator {
  private readonly rules: Rules;

  constructor(config: Partial<SandboxConfig> = {}) {
    this.rules = { ...config };
  }

  validate(command: string): { valid: boolean; reason?: string } {
    const reason = checkLine(command, this.rules);
    return reason === undefined ? { valid: true } : { valid: false, reason };
  }
}

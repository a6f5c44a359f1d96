export { createSandboxExecutor, SandboxExecutor, sandboxExec, spawn } from './executor.js';
export { type FileErrorKind, SandboxError, SandboxFileError } from './sandbox/errors.js';
export { Sandbox } from './sandbox/sandbox.js';
export type * from './sandbox/types.js';
export type * from './types.js';
export {
  CommandValidator,
  containsShellMetacharacters,
  DEFAULT_BLOCKED_COMMANDS,
  DEFAULT_BLOCKED_PATHS,
} from './validator.js';

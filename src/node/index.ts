export { createSandboxExecutor, SandboxExecutor, sandboxExec, spawn } from './executor.js';
export type * from './types.js';
export {
  CommandValidator,
  containsShellMetacharacters,
  DEFAULT_BLOCKED_COMMANDS,
  DEFAULT_BLOCKED_PATHS,
} from './validator.js';

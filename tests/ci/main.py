"""Runs this directory's tests, or those named, and ends with the line that scripts/test counts."""

import sys
import unittest

names = sys.argv[1:] or ["github_test", "gitlab_test"]
tests = unittest.defaultTestLoader.loadTestsFromNames(names)
result = unittest.TextTestRunner(sys.stdout, verbosity=2).run(tests)
failed, skipped = len(result.failures) + len(result.errors), len(result.skipped)
passed = max(0, result.testsRun - failed - skipped)
print(f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else ""))
sys.exit(failed > 0)

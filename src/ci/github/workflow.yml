# Copy to .github/workflows/, and put the repository that holds cordon in place of OWNER/cordon.
name: ci
on: [push, pull_request]
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: OWNER/cordon/src/ci/github@main
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: install
        shell: cordon github-step --profile npm {0}
        run: npm ci
      - name: test
        shell: cordon github-step --fail-on-denied {0}
        run: npm test

name: Set up cordon
description: Puts cordon on the PATH, lets it past AppArmor, and checks that it can confine a step.

inputs:
  package:
    description: >-
      A .deb or tarball on the runner, from scripts/package. Without it, a cordon that is already on
      the PATH is used, or else the revision of this action is built.
    default: ""

runs:
  using: composite
  steps:
    - shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
      run: bash "$GITHUB_ACTION_PATH/set-up"

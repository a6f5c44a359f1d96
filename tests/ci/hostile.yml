name: hostile
on: push
env:
  OF_WORKFLOW: workflow

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: OWNER/cordon/src/ci/github@main
        with:
          package: ${{ vars.PACKAGE }}
      - uses: actions/checkout@v4

      - shell: cordon github-step --allow a.test {0}
        working-directory: sub
        env:
          OF_STEP: step
        run: |
          echo "seen env=$OF_WORKFLOW,$OF_STEP,${OF_MACHINE:-none},${ACTIONS_RUNTIME_TOKEN:-none}"
          echo "seen context=$GITHUB_JOB,${PWD##*/},$(ls ../package.json),$(cat "$GITHUB_EVENT_PATH")"
          echo "seen allowed=$(curl -s http://a.test/)"
          echo "seen blocked=$(curl -s http://b.test/ || echo refused)"

      - shell: cordon github-step --no-declared-env -e OF_STEP -- python3 {0}
        env:
          OF_STEP: step
        run: |
          import os
          print(f"seen named={os.getenv('OF_WORKFLOW')},{os.getenv('OF_STEP')}")

      - id: confined
        shell: cordon github-step --output wanted {0}
        run: bash steer confined
      - id: unconfined
        run: bash steer unconfined
      - env:
          CONFINED: ${{ toJSON(steps.confined.outputs) }}
          UNCONFINED: ${{ toJSON(steps.unconfined.outputs) }}
        run: |
          echo "seen confined=$(tr -d '\n' <<<"$CONFINED")"
          echo "seen unconfined=$(tr -d '\n' <<<"$UNCONFINED")"
          echo "seen steered=$(compgen -v BY_ | paste -sd,)"
          echo "seen path=$PATH"
          printf 'seen masked=word-of-%s,word-of-%s\n' confined nobody

      - shell: cordon github-step {0}
        run: |
          false | true
          echo "seen pipefail=off"

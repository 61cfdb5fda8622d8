# Written by `implement-loop ci github`. It is yours to edit.
# Each pushed brief is run as a job. A job that nears the six-hour limit hands its run to a new one.
name: donewhen

on:
  push:
    branches-ignore: ['implement-loop/**', 'implement-loop-lost/**', 'donewhen/**']
    # The step "Find the briefs" has the same list.
    paths: ['**/deliverable.md', '**/*.deliverable.md', 'deliverables/*.md']
  workflow_dispatch:
    inputs:
      brief:
        description: The brief to run
        default: deliverable.md
      stamp:
        description: Or a run to go on with
      jobs-left:
        description: How many more times the run may be handed over
        default: '7'

permissions:
  contents: read

defaults:
  run:
    shell: bash

# Names and inputs reach the scripts as variables only, so that none is ever read as shell.
jobs:
  find:
    runs-on: ubuntu-latest
    outputs:
      briefs: ${{ steps.find.outputs.briefs }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Find the briefs
        id: find
        env:
          EVENT: ${{ github.event_name }}
          ASKED: ${{ inputs.stamp || inputs.brief }}
          BEFORE: ${{ github.event.before }}
          DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        run: |
          pushed_briefs() {
            # A new branch, or one that was rewritten, has no earlier commit to compare with.
            if ! git cat-file -e "$BEFORE^{commit}" 2> /dev/null; then
              BEFORE=$(git hash-object -t tree /dev/null)
              if [ "$GITHUB_REF_NAME" != "$DEFAULT_BRANCH" ]; then
                BEFORE=$(git merge-base "origin/$DEFAULT_BRANCH" HEAD || echo "$BEFORE")
              fi
            fi
            git diff -z --name-only --no-renames --diff-filter=AM "$BEFORE" HEAD -- \
              ':(glob)**/deliverable.md' ':(glob)**/*.deliverable.md' ':(glob)deliverables/*.md'
          }
          if [ "$EVENT" = push ]; then pushed_briefs; else printf '%s\0' "$ASKED"; fi \
            | jq -Rsr '"briefs=" + (split("\u0000") | map(select(. != "")) | tojson)' \
            >> "$GITHUB_OUTPUT"

  run:
    needs: find
    if: needs.find.outputs.briefs != '[]'
    name: ${{ matrix.brief }}
    runs-on: ubuntu-latest
    timeout-minutes: 360
    permissions:
      actions: write
      contents: write
      pull-requests: write
    strategy:
      fail-fast: false
      matrix:
        brief: ${{ fromJSON(needs.find.outputs.briefs) }}
    steps:
      - name: Start the clock
        run: |
          echo "HAND_OVER_AT=$(($(date +%s) + 340 * 60))" >> "$GITHUB_ENV"
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      # Install here what the project's checks need and a brief's Setup does not install.
      - name: Install the programs
        env:
          SOURCE: ${{ vars.DONEWHEN_SOURCE }}
        run: |
          cargo install --locked --git "${SOURCE:?set the variable DONEWHEN_SOURCE}" donewhen
          # Without its install script, which npm 12 skips, each of these is only a stub.
          export npm_config_allow_scripts=@anthropic-ai/claude-code,opencode-ai
          # AGENT PROGRAMS
          git config --global user.name 'github-actions[bot]'
          git config --global user.email '41898282+github-actions[bot]@users.noreply.github.com'
      - name: Run
        id: run
        env:
          BRIEF: ${{ matrix.brief }}
          STAMP: ${{ inputs.stamp }}
          GH_TOKEN: ${{ github.token }}
          # AGENT SETTINGS AND KEYS
        run: |
          if [ -n "$STAMP" ]; then task=(resume --push -- "$STAMP"); else task=(--push "./$BRIEF"); fi
          # What checks and agents print must not be taken for commands to the runner.
          token=$(head -c 32 /dev/urandom | git hash-object --stdin)
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT
          # Whoever can push the project's settings can push a brief, which is shell too.
          implement-loop trust 2>&1
          code=0
          left=$((HAND_OVER_AT - $(date +%s)))
          timeout --foreground --kill-after=5m "$((left > 1 ? left : 1))" \
            implement-loop "${task[@]}" 2>&1 || code=$?
          made=$(git for-each-ref --format='%(refname:lstrip=-1)' refs/heads/implement-loop)
          if [[ ${made:-$STAMP} =~ ^[0-9-]+$ ]] && [ "$code" != 2 ]; then
            echo "stamp=${made:-$STAMP}" >> "$GITHUB_OUTPUT"
            # This machine is about to go, so a push that is still owed fails the job.
            [ -z "$made" ] || implement-loop push "$made" 2>&1
          fi
          case $code in
            124 | 137) echo "unfinished=true" >> "$GITHUB_OUTPUT" ;;
            *) exit "$code" ;;
          esac
      - name: Hand over to a new job
        if: steps.run.outputs.unfinished
        env:
          STAMP: ${{ steps.run.outputs.stamp }}
          JOBS_LEFT: ${{ inputs.jobs-left || '7' }}
          GH_TOKEN: ${{ github.token }}
        run: |
          if ! [[ -n $STAMP && $JOBS_LEFT =~ ^[1-9][0-9]*$ ]]; then
            echo "The run is not handed over again. To go on, start this workflow with its stamp."
            exit 1
          fi
          gh workflow run donewhen.yml --ref "$GITHUB_REF_NAME" \
            --raw-field "stamp=$STAMP" --raw-field "jobs-left=$((JOBS_LEFT - 1))"
      - name: Report
        if: always() && steps.run.outputs.stamp
        env:
          STAMP: ${{ steps.run.outputs.stamp }}
        run: |
          implement-loop report "$STAMP" > "$RUNNER_TEMP/report.md"
          # A summary may have 1 MiB.
          head -c 1000000 "$RUNNER_TEMP/report.md" >> "$GITHUB_STEP_SUMMARY"
          implement-loop report "$STAMP" --html "$RUNNER_TEMP/report.html"
      - uses: actions/upload-artifact@v7
        if: always() && steps.run.outputs.stamp
        with:
          name: report-${{ steps.run.outputs.stamp }}
          path: ${{ runner.temp }}/report.html
          overwrite: true

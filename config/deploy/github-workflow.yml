# Shows the plan on each pull request, and applies that plan and no other once it is merged.
# Copy it to .github/workflows/ in the repository of your stack files. See docs/pull-requests.md.
name: fitout

on:
  pull_request:
    branches: [main]
  push:
    branches: [main]

env:
  STACKS: fitout.yaml # Or a folder.
  AWS_REGION: us-east-1
  PLAN_ROLE: arn:aws:iam::123456789012:role/fitout-plan
  APPLY_ROLE: arn:aws:iam::123456789012:role/fitout-apply
  # Your build of fitout. The runner has helm.
  BINARY_URL: https://downloads.example.com/fitout
  BINARY_SHA256: the output of sha256sum

permissions: {}

# Naming the shell turns on pipefail. Scripts take their input from variables, never from expressions.
defaults:
  run:
    shell: bash

jobs:
  plan:
    # A fork's pull request gets no credentials.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    concurrency: { group: "fitout-plan-${{ github.event.number }}", cancel-in-progress: true }
    permissions: { contents: read, id-token: write, pull-requests: write }
    steps:
      - &checkout
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - &install
        name: Install fitout
        run: |
          mkdir "$RUNNER_TEMP/bin"
          curl --fail --silent --show-error --location --output "$RUNNER_TEMP/bin/fitout" "$BINARY_URL"
          sha256sum --check <<<"$BINARY_SHA256  $RUNNER_TEMP/bin/fitout"
          chmod +x "$RUNNER_TEMP/bin/fitout"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          aws-region: ${{ env.AWS_REGION }}
          role-to-assume: ${{ env.PLAN_ROLE }}
      - name: Plan
        id: plan
        run: |
          fitout plan -f "$STACKS" -o markdown | tee "$RUNNER_TEMP/plan.md"
          digests=$(fitout plan -f "$STACKS" -o json | jq --raw-output '[.stacks[].digest] | join(" ")')
          for digest in $digests; do
            grep --quiet "$digest" "$RUNNER_TEMP/plan.md" || { echo "::error::The plan has just changed."; exit 1; }
          done
          echo "digests=$digests" >>"$GITHUB_OUTPUT"
      # A plan that failed is shown too, and has no digests.
      - name: Comment
        if: ${{ !cancelled() && steps.plan.outcome != 'skipped' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
          DIGESTS: ${{ steps.plan.outputs.digests }}
        run: |
          { echo "<!-- fitout $DIGESTS -->" && cat "$RUNNER_TEMP/plan.md"; } |
            gh api --silent "repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments" --field body=@-

  apply:
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    concurrency: fitout-apply
    # APPLY_ROLE trusts only this environment. Let only `main` deploy to it.
    environment: fitout
    permissions: { contents: read, id-token: write, pull-requests: read }
    steps:
      - *checkout
      - *install
      - name: Find the plan that was reviewed
        id: reviewed
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          number=$(gh api "repos/$GITHUB_REPOSITORY/commits/$GITHUB_SHA/pulls" |
            jq 'first(.[] | select(.merge_commit_sha == env.GITHUB_SHA).number)')
          [[ $number ]] || { echo "::error::This commit is not the merge of a pull request."; exit 1; }
          digests=$(gh api --paginate "repos/$GITHUB_REPOSITORY/issues/$number/comments" |
            jq --raw-output '.[] | select(.user.login == "github-actions[bot]").body
              | capture("\\A<!-- fitout (?<digests>[0-9a-z ]*) -->").digests' | tail -n 1)
          [[ $digests ]] || { echo "::error::The pull request has no plan, or its last one failed."; exit 1; }
          echo "digests=$digests" >>"$GITHUB_OUTPUT"
      - uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          aws-region: ${{ env.AWS_REGION }}
          role-to-assume: ${{ env.APPLY_ROLE }}
          role-duration-seconds: 14400
      # PLAN_ROLE sees no Secrets, so its digests can differ from this role's. This role plans first, and applies
      # that plan if PLAN_ROLE still sees the one that was reviewed.
      - name: Apply
        env:
          REVIEWED: ${{ steps.reviewed.outputs.digests }}
        run: |
          digests() {
            fitout plan -f "$STACKS" -o json "$@" >"$RUNNER_TEMP/plan.json" || { fitout plan -f "$STACKS" "$@" >&2; return 1; }
            jq --raw-output '[.stacks[].digest] | join(" ")' "$RUNNER_TEMP/plan.json"
          }
          own=$(digests)
          seen=$(digests --role-arn "$PLAN_ROLE")
          if [[ $seen != "$REVIEWED" ]]; then
            echo "::error::The plan has changed since it was reviewed. Open another pull request to see and apply it."
            exit 1
          fi
          expect=()
          for digest in $own; do expect+=(--expect "$digest"); done
          exec fitout apply -f "$STACKS" --yes "${expect[@]}"

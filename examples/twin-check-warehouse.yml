# A gate for pull requests to a dbt project, on a copy of the real warehouse. Copy it to .github/workflows/.
# It expects twin.yml and profiles.yml at the repository's root, beside dbt_project.yml.
# Set the repository variable TWIN_SOURCE to where your copy of Twin is: git+https://<host>/<path>@<commit>, or the URL
# of a wheel. Twin is on no package index, so a package of its name there is somebody else's.
name: Twin

on:
  pull_request:

permissions:
  contents: read
  pull-requests: write

# A cancelled step is killed within seconds, too soon to drop a shadow. So a new push waits for the run before it.
concurrency:
  group: twin-${{ github.event.pull_request.number }}
  cancel-in-progress: false

jobs:
  check:
    # dbt runs the pull request's own macros, so a fork's must not get near the secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    # Longer than its steps together, so that the cleaning always has its turn.
    timeout-minutes: 60
    steps:
      # This is the pull request merged into its base, so the first parent is the base.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Install Twin, and the packages of both versions
        id: install
        timeout-minutes: 10
        env:
          TWIN_SOURCE: ${{ vars.TWIN_SOURCE }}
        run: |
          pip install "datahub-twin[dbt] @ ${TWIN_SOURCE:?Set the repository variable TWIN_SOURCE}"
          git worktree add --detach "$RUNNER_TEMP/base" HEAD^1
          dbt deps
          (cd "$RUNNER_TEMP/base" && dbt deps)

      - name: Build the change in a copy of the warehouse
        timeout-minutes: 30
        env:
          DATAHUB_GMS_TOKEN: ${{ secrets.DATAHUB_GMS_TOKEN }}
          WAREHOUSE_PASSWORD: ${{ secrets.WAREHOUSE_PASSWORD }}
        run: twin check --base "$RUNNER_TEMP/base" --verify --out "$RUNNER_TEMP/twin.md"

      - name: Remove any shadow that was left behind
        if: ${{ always() && steps.install.outcome == 'success' }}
        timeout-minutes: 10
        env:
          DATAHUB_GMS_TOKEN: ${{ secrets.DATAHUB_GMS_TOKEN }}
          WAREHOUSE_PASSWORD: ${{ secrets.WAREHOUSE_PASSWORD }}
        run: twin clean

      - name: Post the comment, or update the earlier one
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          comment="$RUNNER_TEMP/twin.md"
          if [ ! -f "$comment" ]; then
            printf '<!-- twin-check -->\n### Twin could not run\n\nThe log of the job says why.\n' > "$comment"
          fi
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- twin-check -->"))) | .id'
          earlier=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$earlier" ]; then
            gh api --silent --method PATCH "$issues/comments/$earlier" --field "body=@$comment"
          else
            gh api --silent "$issues/$NUMBER/comments" --field "body=@$comment"
          fi

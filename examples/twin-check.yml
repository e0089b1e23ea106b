# A gate for pull requests to a dbt project that needs no secret, since the warehouse is emulated.
# Copy it to .github/workflows/. It expects twin.yml at the repository's root, beside dbt_project.yml, as written by:
#   twin init --emulate bigquery --dbt-project . --catalog local
# Set the repository variable TWIN_SOURCE to where your copy of Twin is: git+https://<host>/<path>@<commit>, or the URL
# of a wheel. Twin is on no package index, so a package of its name there is somebody else's.
name: Twin

on:
  pull_request:

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: twin-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  # Or snowflake, databricks or redshift, as in twin.yml.
  DIALECT: bigquery

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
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
        env:
          TWIN_SOURCE: ${{ vars.TWIN_SOURCE }}
        run: |
          pip install "datahub-twin[$DIALECT] @ ${TWIN_SOURCE:?Set the repository variable TWIN_SOURCE}"
          git worktree add --detach "$RUNNER_TEMP/base" HEAD^1
          dbt deps
          (cd "$RUNNER_TEMP/base" && dbt deps)

      - name: Fill the local catalog from the base
        run: |
          cp twin.yml "$RUNNER_TEMP/base"
          twin catalog ingest --config "$RUNNER_TEMP/base/twin.yml"
          mv "$RUNNER_TEMP/base/.twin" .twin

      - name: Build the change in the emulated warehouse
        run: twin check --base "$RUNNER_TEMP/base" --verify --out "$RUNNER_TEMP/twin.md"

      - name: Show the result in the job's summary
        if: ${{ !cancelled() }}
        run: if [ -f "$RUNNER_TEMP/twin.md" ]; then cat "$RUNNER_TEMP/twin.md" >> "$GITHUB_STEP_SUMMARY"; fi

      - name: Post the comment, or update the earlier one
        # A fork's token may not write, so its result is in the job's summary alone.
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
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

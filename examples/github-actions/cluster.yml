# Copy to .github/workflows/ of the repository that holds your Pulumi program. docs/ci.md lists what to set up.
name: cluster

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

env:
  STACK: prod
  PLANS: ${{ github.workspace }}/cks-plans
  PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
  CLOUDSTACK_API_URL: ${{ vars.CLOUDSTACK_API_URL }}
  CLOUDSTACK_API_KEY: ${{ secrets.CLOUDSTACK_API_KEY }}
  CLOUDSTACK_SECRET_KEY: ${{ secrets.CLOUDSTACK_SECRET_KEY }}
  # The preview needs it too: with a key, nodes are resized live where they can be.
  CKS_SSH_PRIVATE_KEY: ${{ secrets.CKS_SSH_PRIVATE_KEY }}

jobs:
  plan:
    # A fork's pull request gets no secrets.
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: pulumi/actions@v6
      - run: npm ci
      - name: Preview
        run: CKS_PLAN_DIR="$PLANS" pulumi preview --stack "$STACK" --diff
      # A refused plan is worth reading too.
      - name: Show the plan in the run's summary
        id: summary
        if: ${{ !cancelled() && hashFiles('cks-plans/*.md') != '' }}
        run: cat "$PLANS"/*.md >> "$GITHUB_STEP_SUMMARY"
      - name: Comment on the pull request
        if: ${{ !cancelled() && steps.summary.outcome == 'success' && github.event_name == 'pull_request' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: cat "$PLANS"/*.md | gh pr comment "$NUMBER" --body-file -
      - uses: actions/upload-artifact@v4
        if: github.event_name == 'push'
        with:
          name: cks-plans
          path: cks-plans
          if-no-files-found: error
          overwrite: true

  apply:
    if: github.event_name == 'push'
    needs: plan
    runs-on: ubuntu-latest
    # Give this environment required reviewers. They approve the plan in the run's summary.
    environment: production
    concurrency:
      group: cluster-apply
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: pulumi/actions@v6
      - run: npm ci
      - uses: actions/download-artifact@v4
        with:
          name: cks-plans
          path: cks-plans
      # "Re-run failed jobs" carries on under the same plan.
      - name: Apply the approved plan
        run: CKS_APPROVED_PLAN_DIR="$PLANS" pulumi up --stack "$STACK" --yes

  drift:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: pulumi/actions@v6
      - run: npm ci
      - name: Fail if the cluster is not as declared
        run: pulumi preview --stack "$STACK" --expect-no-changes

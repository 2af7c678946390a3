# Save as .github/workflows/operators.yml, in a project whose requirements.txt names
# shapeproof by its repository (`shapeproof @ git+URL`), or by the path of a wheel or a clone.
name: operators
on:
  push:
  pull_request:
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    env:
      # A change is checked with a fixed seed, so that it fails only for its own faults. Each night
      # looks harder, with a new one.
      PROFILE: ${{ github.event_name == 'schedule' && 'deep' || 'default' }}
      SEED: ${{ github.event_name == 'schedule' && github.run_number || 0 }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install -r requirements.txt
      - run: pytest --shapeproof-profile="$PROFILE" --shapeproof-seed="$SEED" --shapeproof-out=build/operators
      - if: ${{ !cancelled() && hashFiles('build/operators/report.md') != '' }}
        run: cat build/operators/report.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: operator-reports
          path: build/operators

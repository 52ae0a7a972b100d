# .github/workflows/convcheck.yml. Replace OWNER with the owner of the convcheck repository.
name: convcheck
on: [push, pull_request]
jobs:
  models:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true
      - uses: OWNER/convcheck@main
        with:
          paths: models
          options: --require-outputs --report convcheck.html
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: convcheck
          path: convcheck.html

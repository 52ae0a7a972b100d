name: convcheck
description: Check the convolutions of ONNX models, and annotate what is wrong.
branding:
  icon: check-square
  color: orange
inputs:
  paths:
    description: Models, case files or folders, one a line. Default - those in .convcheck.yaml.
    default: ""
  options:
    description: More options for `convcheck check`, separated by spaces, such as --require-outputs.
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      env: # never pasted into the script, so an input cannot run as code
        CONVCHECK_PATHS: ${{ inputs.paths }}
        CONVCHECK_OPTIONS: ${{ inputs.options }}
      run: |
        mapfile -t paths < <(grep . <<<"$CONVCHECK_PATHS")
        read -ra options <<<"${CONVCHECK_OPTIONS//$'\n'/ }"
        "$GITHUB_ACTION_PATH/scripts/run" check --format github "${options[@]}" -- "${paths[@]}"

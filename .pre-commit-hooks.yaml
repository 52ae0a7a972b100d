# --all keeps a commit that touches only a model without convolutions from being refused.
- id: convcheck
  name: convcheck
  description: Check changed ONNX models and case files. Builds convcheck on first use.
  language: script
  entry: scripts/run check --quiet --all
  files: \.(onnx|cases\.yaml)$
  require_serial: true
- id: convcheck-system
  name: convcheck
  description: The same, with an installed convcheck.
  language: system
  entry: convcheck check --quiet --all
  files: \.(onnx|cases\.yaml)$
  require_serial: true

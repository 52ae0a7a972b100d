# --allow-empty accepts a commit that touches only excluded models, or ones without a convolution.
- id: convcheck
  name: convcheck
  description: Check changed ONNX models and case files. Builds convcheck on first use.
  language: script
  entry: scripts/run check --quiet --allow-empty
  files: (?i)\.(onnx|cases\.ya?ml)$
  require_serial: true
- id: convcheck-system
  name: convcheck
  description: The same, with an installed convcheck.
  language: system
  entry: convcheck check --quiet --allow-empty
  files: (?i)\.(onnx|cases\.ya?ml)$
  require_serial: true

# For .gitlab-ci.yml. Set CONVCHECK_REPOSITORY to the git URL of convcheck.
convcheck:
  image: debian:12
  parallel: 2
  before_script:
    - apt-get update && apt-get install -y git
    - git clone --depth 1 "$CONVCHECK_REPOSITORY" .convcheck
  script:
    - .convcheck/scripts/run models --require-outputs --quiet
      --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --report convcheck.xml
  artifacts:
    when: always
    reports:
      junit: convcheck.xml

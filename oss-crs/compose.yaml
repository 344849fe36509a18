# An example for `oss-crs prepare|build-target|run --compose-file oss-crs/compose.yaml`,
# run from the top of this repository with ANTHROPIC_API_KEY set.
run_env: local
docker_registry: local

oss_crs_infra:
  cpuset: "0-1"
  memory: 8G

branchflip:
  source:
    local_path: .
  cpuset: "2-3"
  memory: 8G
  llm_budget: 10
  # Keep keys out of here: oss-crs gives these variables to the build containers too.
  additional_env:
    CRS_AGENT: claude_code # or builtin, or command
    CRS_MODEL: claude-sonnet-4-6
    AGENT_TIMEOUT: "3600"

llm_config:
  litellm:
    mode: internal
    internal:
      config_path: oss-crs/litellm.yaml

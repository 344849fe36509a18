# branchflip as an oss-crs harness generator. See docs/harness-agent.md.
name: branchflip
type: [harness-gen]
version: 0.1.0

# Rebuilds do not get a step's additional_env, so each step has its own Dockerfile.
target_build_phase:
  - name: address
    dockerfile: oss-crs/address.Dockerfile
    outputs: [address/build, address/src]
  - name: coverage
    dockerfile: oss-crs/coverage.Dockerfile
    outputs: [coverage/build]

crs_run_phase:
  agent:
    dockerfile: oss-crs/agent.Dockerfile
    additional_env:
      CRS_AGENT: claude_code
      AGENT_TIMEOUT: "3600"

supported_target:
  mode: [full, delta]
  language: [c, c++, jvm]
  sanitizer: [address]
  architecture: [x86_64]
  fuzzing_engine: [libfuzzer]

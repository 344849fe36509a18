#!/usr/bin/env bash
# Trains a model on this dataset with verl's GRPO (0.7.1 or later).
#
#   [MODEL=...] [GPUS=8] [NODES=1] [RESUME=DIR] ./train_verl.sh [HYDRA_OVERRIDE...]
#
# GPUS counts one node's. Each run starts from MODEL and has a checkpoint directory of its own,
# unless RESUME names that of an earlier run. reward.py lists the BRANCHFLIP_ variables that choose a scorer.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=/dev/null
source "$here/dataset.env"
python=${PYTHON:-python3}
gpus=${GPUS:-8} nodes=${NODES:-1} samples=${SAMPLES:-8}
prompt_length=${PROMPT_LENGTH:-$DATASET_PROMPT_LENGTH} response_length=${RESPONSE_LENGTH:-2048}
for override in "$@"; do # other limits are worked out from these two
  case $override in
  data.max_prompt_length=*) prompt_length=${override#*=} ;;
  data.max_response_length=*) response_length=${override#*=} ;;
  esac
done
batch=${BATCH:-$DATASET_BATCH}
mini_batch=$((batch < 32 ? batch : 32))
if ((mini_batch * samples % (gpus * nodes))); then
  echo "$mini_batch questions x $samples samples do not divide among $((gpus * nodes)) GPUs: set GPUS or SAMPLES" >&2
  exit 2
fi

# Hydra's grammar takes only plain ASCII words without quotes.
quoted() { printf "'%s'" "${1//\'/\\\'}"; }

# The reward runs in Ray actors, which do not see this shell's variables.
settings=()
for name in url token_file ray preset binary serve_args retry_seconds; do
  variable=BRANCHFLIP_${name^^}
  if [ -n "${!variable:-}" ]; then
    settings+=("+reward.custom_reward_function.reward_kwargs.$name=$(quoted "${!variable}")")
  fi
done
if [ -n "${BRANCHFLIP_TOKEN:-}" ] && [ -z "${BRANCHFLIP_TOKEN_FILE:-}" ]; then
  echo "BRANCHFLIP_TOKEN may not reach verl's actors: put it in a file and set BRANCHFLIP_TOKEN_FILE" >&2
  exit 2
fi
if [ -z "$DATASET_TEST" ]; then # verl insists on a file, even if it never validates
  settings+=(trainer.val_before_train=False trainer.test_freq=-1)
fi

# Left to itself, verl goes on from any checkpoint that it finds under the experiment's name.
experiment=grpo-$(date +%Y%m%d-%H%M%S)-$$
if [ -z "${RESUME:-}" ]; then
  settings+=(trainer.resume_mode=disable)
elif [ -f "$RESUME/latest_checkpointed_iteration.txt" ]; then
  checkpoints=$(realpath "$RESUME")
  experiment=$(basename "$checkpoints")
  settings+=(trainer.resume_mode=auto trainer.default_local_dir="$(quoted "$checkpoints")")
else
  echo "$RESUME has no checkpoint to resume: set RESUME to a run's directory in checkpoints/branchflip" >&2
  exit 2
fi

# verl only logs a reward function's exceptions, so a broken scorer has to show now.
"$python" "$here/reward.py" >&2

exec "$python" -m verl.trainer.main_ppo \
  algorithm.adv_estimator=grpo \
  algorithm.use_kl_in_reward=False \
  data.train_files="$(quoted "$here/$DATASET_TRAIN")" \
  data.val_files="$(quoted "$here/${DATASET_TEST:-$DATASET_TRAIN}")" \
  data.train_batch_size="$batch" \
  data.max_prompt_length="$prompt_length" \
  data.max_response_length="$response_length" \
  data.filter_overlong_prompts=True \
  actor_rollout_ref.model.path="$(quoted "${MODEL:-Qwen/Qwen2.5-7B-Instruct}")" \
  actor_rollout_ref.model.use_remove_padding=True \
  actor_rollout_ref.model.enable_gradient_checkpointing=True \
  actor_rollout_ref.actor.optim.lr=1e-6 \
  actor_rollout_ref.actor.ppo_mini_batch_size="$mini_batch" \
  actor_rollout_ref.actor.use_dynamic_bsz=True \
  actor_rollout_ref.actor.ppo_max_token_len_per_gpu=$((2 * (prompt_length + response_length))) \
  actor_rollout_ref.actor.use_kl_loss=True \
  actor_rollout_ref.actor.kl_loss_coef=0.001 \
  actor_rollout_ref.actor.kl_loss_type=low_var_kl \
  actor_rollout_ref.actor.entropy_coeff=0 \
  actor_rollout_ref.rollout.name=vllm \
  actor_rollout_ref.rollout.n="$samples" \
  actor_rollout_ref.rollout.max_model_len=$((prompt_length + response_length)) \
  actor_rollout_ref.rollout.tensor_model_parallel_size=1 \
  actor_rollout_ref.rollout.gpu_memory_utilization=0.6 \
  reward.custom_reward_function.path="$(quoted "$here/reward.py")" \
  reward.custom_reward_function.name=compute_score \
  trainer.n_gpus_per_node="$gpus" \
  trainer.nnodes="$nodes" \
  'trainer.logger=[console]' \
  trainer.project_name=branchflip \
  trainer.experiment_name="$(quoted "$experiment")" \
  trainer.total_epochs=1 \
  trainer.save_freq=20 \
  trainer.test_freq=5 \
  "${settings[@]}" "$@"

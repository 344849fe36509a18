#!/usr/bin/env bash
# Serves SmolLM2-135M-Instruct with llama.cpp on the loopback interface.
#
#   serve-small-model.sh               until it is interrupted
#   serve-small-model.sh COMMAND...    while COMMAND runs; in its arguments, @URL@ is the base URL
#
# COMMAND also gets the base URL as $MODEL_URL. The model's name is smollm2-135m.
# PORT (default: a free one), THREADS (1), SLOTS (requests at once; 1) and CONTEXT (tokens of each;
# 8192) tune the server, and LLAMA_SERVER names your own build of it. What is missing is installed
# below build/.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
dir=$root/build/small-model
weights=$dir/smollm2-135m-q8_0.gguf
server=${LLAMA_SERVER:-$(command -v llama-server || echo "$root/build/llama.cpp/bin/llama-server")}

fail() {
  echo "serve-small-model: $*" >&2
  exit 1
}

mkdir -p "$dir"
if ! command -v "$server" >/dev/null; then
  [ -z "${LLAMA_SERVER:-}" ] || fail "LLAMA_SERVER is $server, which is not a program"
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    fail "llama-server is missing: install llama.cpp, or micromamba so that this script can"
  "$conda" create -q -y -p "$root/build/llama.cpp" -c conda-forge 'llama.cpp=*=cpu*' >&2
fi
if [ ! -f "$weights" ]; then
  python3 -m venv "$dir/venv"
  "$dir/venv/bin/pip" install -q gguf huggingface_hub ml_dtypes safetensors >&2
  "$dir/venv/bin/python" "$root/scripts/smollm-to-gguf.py" HuggingFaceTB/SmolLM2-135M-Instruct "$weights" >&2
fi

port=${PORT:-$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')}
export MODEL_URL=http://127.0.0.1:$port/v1
log=$dir/server-$port.log
OMP_NUM_THREADS=${THREADS:-1} "$server" --model "$weights" --alias smollm2-135m --host 127.0.0.1 --port "$port" --parallel "${SLOTS:-1}" --flash-attn off \
  --threads "${THREADS:-1}" --threads-batch "${THREADS:-1}" --ctx-size "$((${CONTEXT:-8192} * ${SLOTS:-1}))" --cache-ram 0 >"$log" 2>&1 &
pid=$!
trap 'kill "$pid" 2>/dev/null && wait "$pid" && rm -f "$log" || true' EXIT

# The log is asked first, since a busy port may be another program's.
for ((tries = 0; ; tries++)); do
  kill -0 "$pid" 2>/dev/null || fail "llama-server stopped; see $log"
  if grep -q 'listening on' "$log" && curl -fs --noproxy '*' -m 5 -o /dev/null "http://127.0.0.1:$port/health"; then
    break
  fi
  ((tries < 600)) || fail "llama-server did not become ready; see $log"
  sleep 0.2
done
echo "Serving smollm2-135m at $MODEL_URL" >&2

if (($# == 0)); then
  wait "$pid"
else
  "${@//@URL@/$MODEL_URL}"
fi

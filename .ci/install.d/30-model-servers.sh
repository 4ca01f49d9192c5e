#!/bin/sh
# Ollama, llama-server, a small chat model and a small embedding model.
set -eu
root=$LONGARM_TEST_TOOLS/model-servers
mkdir -p "$root"

# Each ships its own copy of ggml, so they cannot share an environment.
[ -x "$root/ollama/bin/ollama" ] ||
  micromamba create -qy -p "$root/ollama" -c conda-forge 'ollama=0.24.0=cpu*'
[ -x "$root/llama.cpp/bin/llama-server" ] ||
  micromamba create -qy -p "$root/llama.cpp" -c conda-forge 'llama.cpp=9222=cpu*'

download() {
  repository=$1 folder=$2
  shift 2
  for file; do
    [ -f "$folder/$file" ] && continue
    curl -fsSL --retry 3 --create-dirs -o "$folder/$file.part" "https://huggingface.co/$repository/resolve/main/$file"
    mv "$folder/$file.part" "$folder/$file"
  done
}
download HuggingFaceTB/SmolLM2-135M-Instruct "$root/sources/smollm2" \
  config.json generation_config.json model.safetensors special_tokens_map.json tokenizer.json tokenizer_config.json
download sentence-transformers/all-MiniLM-L6-v2 "$root/sources/minilm" \
  config.json model.safetensors special_tokens_map.json tokenizer.json tokenizer_config.json

# Ollama converts both to GGUF, and llama-server loads the same files.
[ -f "$root/smollm2-q8.gguf" ] && exit
cat >"$root/sources/smollm2/Modelfile" <<'END'
FROM .
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
# Several threads wait for each other on a busy machine.
PARAMETER num_thread 1
END
printf 'FROM .\nPARAMETER num_thread 1\n' >"$root/sources/minilm/Modelfile"
# Ollama's importer flattens folders, so the pooling settings go into the one config.json.
echo '[{"type": "sentence_transformers.models.Pooling", "path": "."}]' >"$root/sources/minilm/modules.json"
sed -i '1s/.*/{"pooling_mode_mean_tokens": true,/' "$root/sources/minilm/config.json"
# shellcheck disable=SC2016 # the inner shell expands these
unshare --net --pid --fork --kill-child env -i HOME="$(mktemp -d)" PATH="$root/ollama/bin:/usr/sbin:/usr/bin:/bin" \
  OLLAMA_MODELS="$root/store" root="$root" sh -euc '
    ip link set lo up
    ollama serve >"$root/import.log" 2>&1 &
    for _ in $(seq 100); do ollama list >/dev/null 2>&1 && break; sleep 0.2; done
    for model in smollm2 minilm; do
      cd "$root/sources/$model"
      ollama create "$model" 2>>"$root/import.log"
      ln -sf "$(ollama show --modelfile "$model" | sed -n "s/^FROM //p")" "$root/$model.gguf"
    done'
chmod -R a+rX "$root/store"
# This build of llama-server is twenty times slower with 16-bit weights.
"$root/llama.cpp/bin/llama-quantize" "$root/smollm2.gguf" "$root/quantizing" Q8_0 >>"$root/import.log" 2>&1
mv "$root/quantizing" "$root/smollm2-q8.gguf"

"""What vLLM and SGLang accept. `python -m tests.oracles.server_tables` writes this from their source."""

# By the first release that takes them, and the first that no longer does. A flag's other spellings follow it after a
# slash, and one that takes no value ends in "!". The rest are values of --quantization, and model types.
VLLM = {
    ("0.8.0", "0.8.3"): """
        --disable-logprobs-during-spec-decoding! --ngram-prompt-lookup-max --ngram-prompt-lookup-min
        --num-speculative-tokens --spec-decoding-acceptance-method --speculative-disable-by-batch-size
        --speculative-disable-mqa-scorer! --speculative-draft-tensor-parallel-size
        --speculative-draft-tensor-parallel-size/-spec-draft-tp --speculative-max-model-len --speculative-model
        --speculative-model-quantization --typical-acceptance-sampler-posterior-alpha
        --typical-acceptance-sampler-posterior-threshold
    """,
    ("0.8.0", "0.9.0"): "quantization=nvfp4",
    ("0.8.0", "0.10.0"): """
        --device --enable-reasoning! --long-lora-scaling-factors --max-prompt-adapter-token --max-prompt-adapters
        --prompt-adapters --qlora-adapter-name-or-path --tokenizer-pool-extra-config --tokenizer-pool-size
        --tokenizer-pool-type --use-v2-block-manager!
    """,
    ("0.8.0", "0.10.1"): """
        --disable-mm-preprocessor-cache! --multi-step-stream-outputs! --num-scheduler-steps quantization=aqlm
    """,
    ("0.8.0", "0.10.2"): """
        --enable-prompt-adapter! --override-neuron-config quantization=marlin quantization=neuron_quant quantization=qqq
    """,
    ("0.8.0", "0.11.0"): """
        --disable-async-output-proc! --guided-decoding-backend --max-seq-len-to-capture --preemption-mode
        --scheduler-delay-factor
    """,
    ("0.8.0", "0.11.1"): "--enable-lora-bias! --rope-scaling --rope-theta",
    ("0.8.0", "0.12.0"): """
        --compilation-config/-O --lora-extra-vocab-size --num-lookahead-slots --override-pooler-config
    """,
    ("0.8.0", "0.13.0"): "--task",
    ("0.8.0", "0.14.0"): "quantization=tpu_int8",
    ("0.8.0", "0.15.0"): "quantization=deepspeedfp quantization=hqq",
    ("0.8.0", "0.16.0"): "quantization=gptq_marlin_24 quantization=ipex",
    ("0.8.0", "0.17.0"): "--disable-log-requests --logits-processor-pattern",
    ("0.8.0", "0.18.0"): "--swap-space",
    ("0.8.0", "0.19.0"): "--disable-frontend-multiprocessing! quantization=ptpc_fp8",
    ("0.8.0", "0.24.0"): "quantization=gguf",
    ("0.8.0", "0.27.0"): "--max-long-partial-prefills --max-num-partial-prefills",
    ("0.8.0", "0.28.0"): "--calculate-kv-scales! quantization=bitsandbytes",
    ("0.8.0", ""): """
        --additional-config --allow-credentials! --allowed-headers --allowed-local-media-path --allowed-methods
        --allowed-origins --api-key --block-size --chat-template --chat-template-content-format --code-revision
        --collect-detailed-traces --compilation-config --config --config-format --cpu-offload-gb
        --disable-custom-all-reduce! --disable-fastapi-docs! --disable-log-stats! --disable-sliding-window!
        --distributed-executor-backend --download-dir --dtype --enable-auto-tool-choice! --enable-chunked-prefill!
        --enable-expert-parallel! --enable-lora! --enable-prefix-caching! --enable-prompt-tokens-details!
        --enable-request-id-headers! --enable-server-load-tracking! --enable-sleep-mode! --enable-ssl-refresh!
        --enforce-eager! --fully-sharded-loras! --generation-config --gpu-memory-utilization --hf-config-path
        --hf-overrides --host --ignore-patterns --kv-cache-dtype --kv-transfer-config --limit-mm-per-prompt
        --load-format --long-prefill-token-threshold --lora-dtype --lora-modules --max-cpu-loras --max-log-len
        --max-logprobs --max-lora-rank --max-loras --max-model-len --max-num-batched-tokens --max-num-seqs
        --max-parallel-loading-workers --middleware --mm-processor-kwargs --model --model-impl
        --model-loader-extra-config --num-gpu-blocks-override --otlp-traces-endpoint --override-generation-config
        --pipeline-parallel-size --pipeline-parallel-size/-pp --port --quantization --quantization/-q
        --ray-workers-use-nsight! --reasoning-parser --response-role --return-tokens-as-token-ids! --revision
        --root-path --scheduler-cls --scheduling-policy --seed --served-model-name --show-hidden-metrics-for-version
        --skip-tokenizer-init! --ssl-ca-certs --ssl-cert-reqs --ssl-certfile --ssl-keyfile --tensor-parallel-size
        --tensor-parallel-size/-tp --tokenizer --tokenizer-mode --tokenizer-revision --tool-call-parser
        --tool-parser-plugin --trust-remote-code! --use-tqdm-on-load! --uvicorn-log-level --worker-cls
        --worker-extension-cls quantization=awq quantization=awq_marlin quantization=compressed-tensors
        quantization=experts_int8 quantization=fbgemm_fp8 quantization=fp8 quantization=gptq quantization=gptq_marlin
        quantization=modelopt quantization=moe_wna16 quantization=quark
    """,
    ("0.8.2", "0.35.0"): "--disable-cascade-attn!",
    ("0.8.2", ""): "--disable-uvicorn-access-log! --speculative-config",
    ("0.8.3", ""): """
        --data-parallel-size --data-parallel-size/-dp --prefix-caching-hash-algo model=llama4
    """,
    ("0.8.4", ""): """
        --disable-chunked-mm-input! --hf-token! model=glm4 model=qwen3 model=qwen3_moe quantization=torchao
    """,
    ("0.8.5", "0.16.0"): "quantization=bitblas quantization=gptq_bitblas",
    ("0.9.0", "0.11.0"): """
        --guided-decoding-disable-additional-properties! --guided-decoding-disable-any-whitespace!
        --guided-decoding-disable-fallback!
    """,
    ("0.9.0", "0.13.0"): "--cuda-graph-sizes",
    ("0.9.0", "0.15.0"): "quantization=auto-round",
    ("0.9.0", ""): """
        --data-parallel-address --data-parallel-address/-dpa --data-parallel-rpc-port --data-parallel-rpc-port/-dpp
        --data-parallel-size-local --data-parallel-size-local/-dpl --data-parallel-start-rank
        --data-parallel-start-rank/-dpr --enable-prompt-embeds! --headless! --kv-events-config --pt-load-map-location
        quantization=modelopt_fp4
    """,
    ("0.9.1", "0.13.0"): "--enable-multimodal-encoder-data-parallel!",
    ("0.9.1", "0.35.0"): "--log-config-file",
    ("0.9.1", ""): """
        --api-server-count --api-server-count/-asc --data-parallel-backend --data-parallel-backend/-dpb
        --disable-hybrid-kv-cache-manager! model=nemotron_h
    """,
    ("0.9.2", "0.10.0"): "--expand-tools-even-if-tool-choice-none!",
    ("0.9.2", "0.12.0"): """
        --eplb-log-balancedness! --eplb-step-interval --eplb-window-size --num-redundant-experts
    """,
    ("0.9.2", "0.15.0"): "quantization=rtn",
    ("0.9.2", "0.28.0"): "--override-attention-dtype",
    ("0.9.2", ""): """
        --data-parallel-rank --data-parallel-rank/-dpn --enable-eplb! --enable-force-include-usage! --media-io-kwargs
    """,
    ("0.10.0", ""): """
        --async-scheduling! --data-parallel-hybrid-lb! --default-mm-loras --enable-tokenizer-info-endpoint!
        --interleave-mm-strings! --logprobs-mode model=glm4_moe quantization=inc
    """,
    ("0.10.1", ""): """
        --convert --enable-log-outputs! --enable-log-requests! --exclude-tools-when-tool-choice-none!
        --kv-sharing-fast-prefill! --logits-processors --mamba-cache-dtype --mamba-ssm-cache-dtype
        --mm-processor-cache-gb --runner --skip-mm-profiling! --tool-server --uds model=gpt_oss quantization=mxfp4
    """,
    ("0.10.2", "0.20.0"): "quantization=petit_nvfp4",
    ("0.10.2", ""): """
        --decode-context-parallel-size --decode-context-parallel-size/-dcp --eplb-config --h11-max-header-count
        --h11-max-incomplete-event-size --io-processor-plugin --kv-cache-memory-bytes --log-error-stack!
        --mm-encoder-tp-mode --safetensors-load-strategy model=qwen3_next
    """,
    ("0.11.0", ""): """
        --allowed-media-domains --dbo-decode-token-threshold --dbo-prefill-token-threshold --enable-dbo!
        --expert-placement-strategy --mm-processor-cache-type --mm-shm-cache-max-object-size-mb --pooler-config
        --structured-outputs-config --trust-request-chat-template! --video-pruning-rate model=deepseek_v32 model=olmo3
        model=qwen3_vl model=qwen3_vl_moe
    """,
    ("0.11.1", "0.34.0"): "quantization=fp_quant",
    ("0.11.1", ""): """
        --aggregate-engine-logging! --all2all-backend --cudagraph-capture-sizes --data-parallel-external-lb!
        --data-parallel-external-lb/-dpe! --data-parallel-hybrid-lb/-dph! --dcp-kv-cache-interleave-size
        --disable-nccl-for-dp-synchronization! --ec-transfer-config --enable-mm-embeds! --kv-offloading-backend
        --kv-offloading-size --mamba-block-size --master-addr --master-port --max-cudagraph-capture-size
        --mm-encoder-attn-backend --nnodes --nnodes/-n --node-rank --node-rank/-r --reasoning-parser-plugin
        --stream-interval --tokens-only! model=minimax_m2
    """,
    ("0.12.0", "0.14.0"): "quantization=cpu_gptq",
    ("0.12.0", "0.23.0"): "quantization=cpu_awq",
    ("0.12.0", ""): """
        --compilation-config/-cc --cp-kv-cache-interleave-size --kv-cache-metrics! --kv-cache-metrics-sample
        --optimization-level --prefill-context-parallel-size --prefill-context-parallel-size/-pcp
    """,
    ("0.13.0", ""): """
        --attention-backend --attention-config --attention-config/-ac --cudagraph-metrics!
        --enable-layerwise-nvtx-tracing! --profiler-config
    """,
    ("0.14.0", ""): """
        --allow-deprecated-quantization! --default-chat-template-kwargs --enable-expert-parallel/-ep!
        --enable-log-deltas! --enable-logging-iteration-details! --enable-mfu-metrics! --enable-offline-docs!
        --enable-return-routed-experts! --enable-tower-connector-lora! --ubatch-size
    """,
    ("0.15.0", "0.35.0"): "--mamba-cache-mode",
    ("0.15.0", ""): "--mm-encoder-only! --ssl-ciphers",
    ("0.16.0", ""): """
        --disable-access-log-for-endpoints --enable-flashinfer-autotune! --kernel-config --specialize-active-lora!
        --weight-transfer-config model=glm_moe_dsa quantization=modelopt_mxfp8
    """,
    ("0.17.0", "0.18.0"): "--use-gpu-for-pooling-score!",
    ("0.17.0", ""): """
        --cpu-offload-params --enable-elastic-ep! --fail-on-environ-validation! --language-model-only! --moe-backend
        --offload-backend --offload-group-size --offload-num-in-group --offload-params --offload-prefetch-step
        --performance-mode model=qwen3_5 model=qwen3_5_moe quantization=modelopt_mixed
    """,
    ("0.18.0", ""): """
        --dcp-comm-backend --distributed-timeout-seconds --enable-ep-weight-filter! --gdn-prefill-backend --grpc!
        --shutdown-timeout
    """,
    ("0.19.0", ""): """
        --kv-cache-dtype-skip-layers --lora-target-modules --mm-tensor-ipc --reasoning-config --renderer-num-workers
        --scheduler-reserve-full-isl! --speculative-config/-sc model=gemma4 quantization=mxfp8
    """,
    ("0.20.0", ""): """
        --enable-flash-late-interaction! --enable-mamba-cache-stochastic-rounding! --ir-op-priority --mamba-backend
        --mamba-cache-philox-rounds --numa-bind! --numa-bind-cpus --numa-bind-nodes quantization=deepseek_v4_fp8
        quantization=fp8_per_block quantization=fp8_per_tensor quantization=gpt_oss_mxfp4 quantization=humming
        quantization=int8_per_channel_weight_only quantization=online
    """,
    ("0.21.0", ""): """
        --fingerprint-mode --fingerprint-value --mm-encoder-attn-dtype --mm-encoder-fp8-scale-path
        --mm-encoder-fp8-scale-save-margin --mm-encoder-fp8-scale-save-path --safetensors-prefetch-block-size
        --safetensors-prefetch-num-threads
    """,
    ("0.22.0", ""): """
        --cpu-distributed-timeout-seconds --data-parallel-multi-port-external-lb!
        --data-parallel-multi-port-external-lb/-dpm! --data-parallel-supervisor-port
        --dp-supervisor-probe-failure-threshold --dp-supervisor-probe-interval-s --dp-supervisor-probe-timeout-s
        --enable-cumem-allocator! --enable-mixed-moe-lora-format! --linear-backend --quantization-config --spec-method
        --spec-model --spec-tokens --use-fp64-gumbel! quantization=auto_gptq
    """,
    ("0.24.0", ""): """
        --device-ids --diffusion-config --diffusion-config/-dc --jit-monitor-verbose! --prefill-schedule-interval
        --watermark quantization=auto_awq quantization=fp8_per_channel
    """,
    ("0.25.0", ""): """
        --enable-per-request-metrics! --jit-monitor-mode --mm-ipc-gpu-memory-gb --model-class-overrides
    """,
    ("0.26.0", "0.30.0"): "--enable-bf16x3-router-gemm!",
    ("0.26.0", ""): """
        --enable-moe-shared-loras! --max-num-scheduled-tokens --prefix-match-unit quantization=nvfp4_per_token
    """,
    ("0.27.0", ""): """
        --cohere-format --cohere-is-reasoning-model! --enable-fault-tolerance! --fault-tolerance-config
        --kda-prefill-backend --mamba-ssu-algorithm --mm-hasher-algorithm --replayssm-buffer-len --use-replayssm!
        --video-pruning-method
    """,
    ("0.28.0", ""): """
        --ec-manager-config --mm-device-do-normalize! --mm-processor-device --return-sampling-mask!
    """,
    ("0.29.0", ""): """
        --dcp-q-replicate! --enable-batch-sharded-sampling! --enable-trace-replay! --max-num-queued-reqs
        --max-num-queued-tokens --per-request-spec-decode-metrics --prefix-cache-retention-interval
        --sse-keep-alive-interval
    """,
    ("0.30.0", "0.31.0"): "--enable-mamba-fine-grained-prefix-cache!",
    ("0.30.0", ""): """
        --dp-sync-interval --elastic-ep-max-dp-size --enable-nccl-comm-suspend! --enable-scale-out! --engram-config
        --kda-decode-backend --sparse-indexer-topk-backend --watermark-config
    """,
    ("0.31.0", ""): """
        --anthropic-disabled-thinking-effort --aux-output-config --enable-mamba-shared-prefix-checkpoint!
        --gpu-memory-utilization/--device-memory-utilization --log-level --logging-config
        --long-prefill-token-threshold-adaptive! --max-lora-cls-labels --max-num-active-seqs
        --sleep-preserve-parameter-names --swa-bounded-replay! --tool-strict-level --trust-request-mm-kwargs!
    """,
    ("0.32.0", ""): """
        --custom-histogram-buckets --enable-hc-sp! --enable-shm-tensor-arena! --grpc-port
        --sleep-mode-offload-cudagraph!
    """,
    ("0.33.0", ""): "--monokernel! --reasoning-effort-map --sleep-mode-backend --watchdog-config",
    ("0.34.0", ""): """
        --cache-aware-admission-threshold --cache-aware-admission-window --checkpoint-prepare-on-startup!
        --enable-extensible-kv-cache! --headless-client-handshake-address --max-num-inflight-kv-loads
        --shuffle-safetensors-files! quantization=lut_b_moe quantization=mxfp4_hadamard32 quantization=w4afp8
    """,
    ("0.35.0", ""): """
        --async-scheduling-depth --data-parallel-coordinator-startup-timeout-seconds --dbo-schedule --ec-events-config
        --enable-lora-embedding-modules! --encoder-cache-size --lora-split-k-reduction --mamba-prefill-backend
        --masked-token-ids --max-async-kv-loads-per-step --max-expert-lora-rank --max-tokenize-tokens
        --mm-shm-cache-buffer-name --mm-tensor-refs-config --pp-microbatch-min-tokens quantization=inkling2
        quantization=modelopt_int8 quantization=nvfp4_weight_only
    """,
    ("0.36.0", ""): """
        --all2all-timeout-seconds --enable-prefill-hold! --enable-prompt-token-ids! --endpoint-plugin-stop-timeout
        --mm-encoder-fp8-scale-save-every-wrap! --model-share-config --prefill-hold-max-wait --prefill-hold-ttft-weight
        --release-weight-page-cache!
    """,
}

# The flags of any of SGLang 0.4.10.post2, 0.5.9, 1.0.1.
SGLANG = """
    --abort-on-priority-when-disabled --admin-api-key --allow-auto-truncate --allow-local-media-files
    --allow-private-media-hosts --allowed-local-media-paths --allowed-media-domains --annotations --api-key
    --asr-max-buffer-seconds --asr-max-concurrent-sessions --attention-backend --attention-context-parallel-size
    --attention-data-parallel-size --attn-cp-size --attn-dp-size --aux-hidden-state-capture --base-gpu-id
    --batch-notify-size --bf16-gemm-backend --boundary-reduction --bucket-e2e-request-latency
    --bucket-inter-token-latency --bucket-time-to-first-token --c128-page-size --chat-template
    --checkpoint-engine-wait-weights-before-ready --checkpoint-prepare-on-startup --chunked-prefill-size
    --collect-tokens-histogram --completion-template --config --constrained-json-disable-any-whitespace
    --constrained-json-max-whitespace-cnt --constrained-json-whitespace-pattern --context-bucket --context-length
    --cp-kv-layout --cp-strategy --cpu-offload-gb --crash-dump-folder --cuda-graph-backend-decode
    --cuda-graph-backend-prefill --cuda-graph-bs --cuda-graph-bs-decode --cuda-graph-bs-prefill --cuda-graph-config
    --cuda-graph-max-bs --cuda-graph-max-bs-decode --cuda-graph-max-bs-prefill --cuda-graph-max-seq-len-prefill
    --cuda-graph-persistence --cuda-graph-persistence-config --cuda-graph-prefill-max-context --custom-sigquit-handler
    --custom-weight-loader --data-parallel-size --dcp-comm-backend --dcp-replicate-q-proj --dcp-size --debug-cuda-graph
    --debug-tensor-dump-inject --debug-tensor-dump-input-file --debug-tensor-dump-layers
    --debug-tensor-dump-output-folder --debug-tensor-dump-prefill-only --decode-attention-backend
    --decode-context-parallel-size --decode-log-interval --decode-state-free-radix-default
    --decoupled-spec-bind-endpoint --decoupled-spec-connect-endpoints --decoupled-spec-rank --decoupled-spec-role
    --decrypted-config-file --decrypted-draft-config-file --deepep-config --deepep-dispatcher-output-dtype --deepep-mode
    --deepep-v2-mode --default-chat-template-kwargs --default-priority-value --defaults --delete-ckpt-after-loading
    --dense-dwdp-size --detokenizer-worker-num --device --device-lora-eviction-policy
    --disable-aiter-allreduce-fusion-in-decode --disable-aiter-allreduce-fusion-in-prefill --disable-attn-tp-gather
    --disable-chunked-prefix-cache --disable-cuda-graph --disable-cuda-graph-padding --disable-custom-all-reduce
    --disable-decode-cuda-graph --disable-fast-image-processor --disable-flashinfer-autotune
    --disable-flashinfer-cutlass-moe-fp4-allgather --disable-hicache-numa-detect --disable-hybrid-swa-memory
    --disable-mamba-decode-tracking --disable-multimodal --disable-normalize-embedding --disable-outlines-disk-cache
    --disable-overlap-schedule --disable-prefill-cuda-graph --disable-priority-preemption --disable-radix-cache
    --disable-shared-experts-fusion --disable-tokenizer-batch-decode --disaggregation-bootstrap-port
    --disaggregation-decode-allocation-policy --disaggregation-decode-dp --disaggregation-decode-enable-offload-kvcache
    --disaggregation-decode-enable-radix-cache --disaggregation-decode-extra-slots
    --disaggregation-decode-first-token-stream --disaggregation-decode-host-receive-threshold
    --disaggregation-decode-polling-interval --disaggregation-decode-radix-cache-prompt-only
    --disaggregation-decode-retraction-backup --disaggregation-decode-tp --disaggregation-enable-kv-checksum
    --disaggregation-ib-device --disaggregation-max-top-logprobs-num --disaggregation-mode --disaggregation-prefill-pp
    --disaggregation-transfer-backend --dist-init-addr --dist-timeout --dllm-algorithm --dllm-algorithm-config
    --dllm-fdfo --download-dir --dp-size --ds-channel-config-path --ds-heavy-channel-num --ds-heavy-channel-type
    --ds-heavy-token-num --ds-sparse-decode-threshold --dsa-decode-backend --dsa-paged-mqa-logits-backend
    --dsa-prefill-backend --dsa-topk-backend --dsa-triton-union --dsv4-attn-backend --dsv4-prefill-backend --dtype
    --dwdp-size --dynamic-batch-tokenizer-batch-size --dynamic-batch-tokenizer-batch-timeout --elastic-ep-backend
    --elastic-ep-initial-size --elastic-ep-join-mode --elastic-ep-join-rank-offset --elastic-ep-retiree-lifecycle
    --elastic-ep-reuse-cuda-graph --elastic-ep-scale-timeout --enable-adaptive-dispatch-to-encoder
    --enable-aiter-allreduce-fusion --enable-amd-monokernel --enable-attn-tp-input-scattered
    --enable-broadcast-mm-inputs-process --enable-cache-report --enable-cp-decode-attn-tp --enable-cp-tp-group-sharing
    --enable-cudagraph-gc --enable-custom-logit-processor --enable-decoder-swa-bounded-replay --enable-deepep-moe
    --enable-deepseek-v4-fp4-indexer --enable-dense-mlp-attn-tp --enable-deterministic-inference
    --enable-double-sparsity --enable-dp-attention --enable-dp-attention-local-control-broadcast --enable-dp-lm-head
    --enable-draft-weights-cpu-backup --enable-dsa-cache-layer-split --enable-dsa-fp4-indexer --enable-dsa-fused-indexer
    --enable-dynamic-batch-tokenizer --enable-dynamic-chunking --enable-elastic-expert-backup
    --enable-encoder-swa-bounded-replay --enable-ep-moe --enable-eplb --enable-expert-distribution-metrics
    --enable-flashindexer --enable-flashinfer-allreduce-fusion --enable-flashinfer-cutlass-moe
    --enable-flashinfer-trtllm-moe --enable-flashmla-prefill-token-packing --enable-flexkv --enable-forward-pass-metrics
    --enable-fp32-lm-head --enable-fp4-indexer --enable-fused-moe-sum-all-reduce --enable-fused-qk-norm-rope
    --enable-hi-engram --enable-hicache --enable-hierarchical-cache --enable-hisparse --enable-http-worker-reuseport
    --enable-http2 --enable-int8-mamba-checkpoint --enable-kv-cache-sharding --enable-layernorm-sp
    --enable-layerwise-nvtx-marker --enable-lean-attention --enable-linear-replayssm --enable-linear-replayssm-spec
    --enable-linker-mla-dedup --enable-lmcache --enable-lora --enable-lora-overlap-loading
    --enable-mamba-cache-stochastic-rounding --enable-megamoe-for-layernorm-sp --enable-memory-saver --enable-metrics
    --enable-metrics-for-all-schedulers --enable-mfu-metrics --enable-mis --enable-mixed-chunk --enable-mm-global-cache
    --enable-mscclpp --enable-multi-layer-eagle --enable-multimodal --enable-nan-detection --enable-nccl-nvls
    --enable-nsa-prefill-context-parallel --enable-nvidia-megakernel --enable-p2p-check --enable-page-major-kv-layout
    --enable-paged-experts --enable-pd-role-switch --enable-pdmux --enable-piecewise-cuda-graph
    --enable-precise-embedding-interpolation --enable-prefill-cp --enable-prefill-delayer
    --enable-prefill-weight-versions --enable-prefix-mm-cache --enable-priority-scheduling --enable-profile-cuda-graph
    --enable-quant-communications --enable-request-time-stats-logging --enable-response-store
    --enable-return-aux-hidden-states --enable-return-hidden-states --enable-return-indexer-topk
    --enable-return-routed-experts --enable-rocm-allreduce-fusion --enable-scattered-sconv --enable-session-radix-cache
    --enable-shared-experts-attn-tp --enable-single-batch-overlap --enable-ssl-refresh --enable-streaming-session
    --enable-strict-thinking --enable-symm-mem --enable-tf32-matmul --enable-token-space-processor
    --enable-tokenizer-batch-encode --enable-torch-compile --enable-torch-compile-debug-mode --enable-torch-symm-mem
    --enable-tp-lm-head-all-to-all --enable-trace --enable-triton-kernel-moe --enable-two-batch-overlap
    --enable-uniboost-gamma-ada --enable-unified-cache-external-linker --enable-unified-memory
    --enable-w4a4-mxfp4-megamoe --enable-waterfill --enable-watermark --enable-weights-cpu-backup
    --encoder-bootstrap-port --encoder-only --encoder-register-urls --encoder-transfer-backend --encoder-urls
    --enforce-disable-flashinfer-allreduce-fusion --enforce-shared-experts-fusion --engine-info-bootstrap-port
    --engram-config --ep --ep-dispatch-algorithm --ep-join-mode --ep-join-rank-offset --ep-num-redundant-experts
    --ep-size --eplb-algorithm --eplb-min-rebalancing-utilization-threshold --eplb-rebalance-layers-per-chunk
    --eplb-rebalance-num-iterations --expert-balancedness-report-mode --expert-distribution-recorder-buffer-size
    --expert-distribution-recorder-mode --expert-parallel-size --experts-shared-outer-loras --export-metrics-to-file
    --export-metrics-to-file-dir --extra-metric-labels --fastapi-root-path --file-storage-path
    --flashinfer-a2a-dispatch-type --flashinfer-allreduce-fusion-backend --flashinfer-autotune-skip-ops
    --flashinfer-mla-disable-ragged --flashinfer-mxfp4-moe-precision --flexkv-config-file --forward-hooks
    --forward-pass-metrics-ipc-name --forward-pass-metrics-worker-id --fp4-gemm-backend --fp4-gemm-runner-backend
    --fp8-gemm-backend --fp8-gemm-runner-backend --fuseep-mode --gated-launch-port --gc-freeze-on-idle-secs
    --gc-threshold --gc-warning-threshold-secs --generation-tokens-buckets --gpu-id-step --grammar-backend --grpc-mode
    --grpc-port --grpc-response-timeout-secs --grpc-worker-threads --hf-chat-template-name --hi-engram-config
    --hicache-host-memory-fraction --hicache-host-memory-mode --hicache-io-backend --hicache-mem-layout --hicache-ratio
    --hicache-size --hicache-storage-backend --hicache-storage-backend-extra-config --hicache-storage-head-partition
    --hicache-storage-key-scheme --hicache-storage-layer-partition --hicache-storage-prefetch-policy
    --hicache-storage-prefetch-retry-max-attempts --hicache-storage-prefetch-retry-poll-interval --hicache-write-policy
    --hierarchical-sparse-attention-extra-config --hisparse-config --host --http2-initial-connection-window-size
    --http2-max-concurrent-streams --hybrid-cache-checkpoints-level --hybrid-kvcache-ratio --image-processor-backend
    --incremental-streaming-output --indexer-kv-cache-dtype --init-expert-location --inkling2-loop-num-passes
    --inkling2-loop-share-cache --inkling2-tool-call-author-name-mode --int8-mamba-ckpt-size --is-embedding
    --json-model-override-args --kda-dwdp-size --keep-mm-feature-on-device --kt-cpuinfer
    --kt-max-deferred-experts-per-token --kt-method --kt-num-gpu-experts --kt-threadpool-count --kt-weight-path
    --kv-cache-dtype --kv-canary --kv-canary-real-data --kv-canary-sweep-interval --kv-events-config
    --language-model-only --language-only --layernorm-sp-min-tokens --limit-mm-data-per-request --linear-attn-backend
    --linear-attn-decode-backend --linear-attn-prefill-backend --linear-attn-verify-backend --linear-replayssm-cache-len
    --lm-head-vp-size --lmcache-config-file --load-balance-method --load-format --load-publish-endpoint
    --load-snapshot-publish-interval --log-level --log-level-http --log-requests --log-requests-format
    --log-requests-level --log-requests-target --log-schedule-decisions --lora-backend --lora-drain-wait-threshold
    --lora-eviction-policy --lora-paths --lora-strict-loading --lora-target-modules --lora-use-virtual-experts
    --mamba-backend --mamba-cache-philox-rounds --mamba-full-memory-ratio --mamba-max-states-per-path
    --mamba-radix-cache-strategy --mamba-scheduler-strategy --mamba-ssm-dtype --mamba-track-interval --max-device-loras
    --max-ep-size --max-host-loras --max-loaded-loras --max-lora-chunk-size --max-lora-rank --max-loras-per-batch
    --max-mamba-cache-size --max-micro-batch-size --max-prefill-tokens --max-queued-requests --max-running-requests
    --max-running-requests-cap --max-total-tokens --media-url-max-file-size-mb --media-url-timeout --mem-fraction-static
    --min-free-slots-delay --mlx-enable-sampling --mm-attention-backend --mm-enable-dp-encoder --mm-feature-transport
    --mm-global-cache-backend --mm-io-worker-num --mm-max-concurrent-calls --mm-per-request-timeout
    --mm-preprocess-cache-size-mb --mm-process-config --mm-processor-worker-num --model --model-checksum
    --model-config-parser --model-impl --model-loader-extra-config --model-path --modelexpress-config
    --modelopt-checkpoint-restore-path --modelopt-checkpoint-save-path --modelopt-export-path --modelopt-quant
    --moe-a2a-backend --moe-ascend-ops-config --moe-data-parallel-size --moe-dense-tp-size --moe-dp-size
    --moe-runner-backend --monokernel-backend --mooncake-ib-device --msprobe-dump-config --multi-item-scoring-delimiter
    --nccl-init-addr --nccl-port --nnodes --node-rank --nsa-decode-backend --nsa-prefill-backend --nsa-prefill-cp-mode
    --num-continuous-decode-steps --num-reserved-decode-tokens --numa-node --offload-group-size --offload-mode
    --offload-num-in-group --offload-prefetch-step --optimistic-prefill-attempts --otlp-service-name
    --otlp-traces-endpoint --page-size --paged-experts-enable-disk --paged-experts-host-memory-gb
    --paged-experts-num-resident --pdlb-url --pdmux-config-path --piecewise-cuda-graph-compiler
    --piecewise-cuda-graph-max-tokens --piecewise-cuda-graph-tokens --pipeline-parallel-size --ple-offload-backend
    --ple-offload-dir --ple-offload-embedding --port --pp-async-batch-depth --pp-max-micro-batch-size --pp-size
    --pre-warm-nccl --preferred-sampling-params --prefill-attention-backend --prefill-decode-interval
    --prefill-decode-interval-min-bs --prefill-delayer-fill-ratio --prefill-delayer-forward-passes-buckets
    --prefill-delayer-kv-high-watermark --prefill-delayer-max-delay-ms --prefill-delayer-max-delay-passes
    --prefill-delayer-mode --prefill-delayer-queue-min-ratio --prefill-delayer-stall-ticks
    --prefill-delayer-token-usage-low-watermark --prefill-delayer-ttft-ticks --prefill-delayer-wait-seconds-buckets
    --prefill-kv-cache-dequant-dtype --prefill-max-requests --prefill-only-disable-kv-cache
    --prefill-round-robin-balance --priority-scheduling-preemption-threshold --prompt-tokens-buckets --qsa-indexer-dtype
    --quantization --quantization-param-path --quantize-and-serve --radix-cache-backend --radix-eviction-policy
    --radix-eviction-policy-config --random-seed --reasoning-parser --remote-instance-weight-loader-backend
    --remote-instance-weight-loader-seed-instance-ip --remote-instance-weight-loader-seed-instance-service-port
    --remote-instance-weight-loader-send-weights-group-ports
    --remote-instance-weight-loader-start-seed-via-transfer-engine --retraction-policy
    --return-aux-hidden-state-layer-ids --return-hidden-states-mode --return-input-ids --return-output-ids --revision
    --rl-on-policy-target --rl-quant-profile --sampling-backend --sampling-defaults --sampling-mask-max-tokens
    --schedule-conservativeness --schedule-low-priority-values-first --schedule-policy --scheduler-recv-interval
    --served-model-name --shared-experts-dwdp-size --shared-experts-tp-size --shortest-prefill-aging-factor
    --show-time-cost --sidecar --sidecar-args --skip-server-warmup --skip-tokenizer-init --sleep-on-idle --sm-group-num
    --soft-watchdog-timeout --sources --spec-trace-dir --speculative-accept-threshold-acc
    --speculative-accept-threshold-single --speculative-adaptive --speculative-adaptive-config --speculative-algorithm
    --speculative-attention-mode --speculative-boundary-reduction --speculative-dflash-block-size
    --speculative-dflash-draft-kv-ring --speculative-dfly-block-size --speculative-domino-candidate-pool-size
    --speculative-draft-attention-backend --speculative-draft-kv-cache-dtype --speculative-draft-load-format
    --speculative-draft-model --speculative-draft-model-path --speculative-draft-model-quantization
    --speculative-draft-model-revision --speculative-draft-sink-size --speculative-draft-window-size
    --speculative-dsa-topk-backend --speculative-dspark-align-verify-tokens-to-graph-tier
    --speculative-dspark-block-size --speculative-dspark-confidence-sts-path --speculative-dspark-lm-head-dtype
    --speculative-dspark-sps-table-path --speculative-eagle-topk --speculative-enable-w4a4-mxfp4-megamoe
    --speculative-moe-a2a-backend --speculative-moe-runner-backend --speculative-ngram-branch-length
    --speculative-ngram-capacity --speculative-ngram-external-corpus-max-tokens --speculative-ngram-external-corpus-path
    --speculative-ngram-external-sam-budget --speculative-ngram-match-type --speculative-ngram-max-bfs-breadth
    --speculative-ngram-max-match-window-size --speculative-ngram-max-trie-depth --speculative-ngram-min-bfs-breadth
    --speculative-ngram-min-match-window-size --speculative-num-draft-tokens --speculative-num-steps
    --speculative-token-map --speculative-use-block-verification --speculative-use-rejection-sampling --ssl-ca-certs
    --ssl-certfile --ssl-keyfile --ssl-keyfile-password --startup-weight-load-mode --stat-loggers --stream-interval
    --stream-output --stream-response-default-include-usage --strip-thinking-cache --swa-full-tokens-ratio
    --swa-prefix-tails --tbo-token-distribution-threshold --tensor-parallel-size --tokenizer-backend
    --tokenizer-metrics-allowed-custom-labels --tokenizer-metrics-custom-labels-header --tokenizer-mode --tokenizer-path
    --tokenizer-worker-num --tool-call-parser --tool-server --torch-compile-max-bs --torchao-config --tp-size
    --trace-modules --training-free-loop --triton-attention-num-kv-splits --triton-attention-reduce-in-fp32
    --triton-attention-split-tile-size --trust-mm-content-hashes --trust-remote-code --trust-request-chat-template
    --uniboost-gamma --unified-cache-external-linker-backend --unified-cache-external-linker-config --uno-lora-path
    --use-ray --uses-mamba-radix-cache --uvicorn-access-log-exclude-prefixes --warmups --watchdog-timeout
    --watermark-algorithm --watermark-config --watermark-context-history-size --watermark-context-window
    --watermark-default-enabled --watermark-enforce-all --watermark-key --watermark-key-b --watermark-keys
    --watermark-max-probability --watermark-mixing-probability --watermark-ngram-len --watermark-num-candidates
    --watermark-skip-first-ngram-calls --weight-cache-mode --weight-cache-socket --weight-cache-timeout
    --weight-cache-transport --weight-loader-disable-mmap --weight-loader-drop-cache-after-load
    --weight-loader-prefetch-checkpoints --weight-loader-prefetch-num-threads --weight-version
"""

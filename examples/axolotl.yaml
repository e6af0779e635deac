base_model: Qwen/Qwen3-14B
adapter: qlora
load_in_4bit: true
lora_r: 32
lora_target_linear: true

datasets:
  - path: our-team/support-chats
    type: chat_template
sequence_len: 4096
sample_packing: true

micro_batch_size: 1
gradient_accumulation_steps: 8
gradient_checkpointing: true
optimizer: adamw_bnb_8bit
learning_rate: 0.0002
output_dir: ./out

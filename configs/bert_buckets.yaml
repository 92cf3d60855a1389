# BERT pre-training from records whose token lists are stored without padding. Sequences of similar length
# are batched together and padded to their bucket's boundary, so an engine compiles for only four lengths,
# and a batch holds about 8,192 tokens whatever its length.
#
#   feedline run configs/bert_buckets.yaml --set 'source.tfrecord.files=DIR/bert-*'
seed: 0
source:
  tfrecord:
    files: "data/bert-*"
    columns: [input_ids, input_mask, segment_ids, masked_lm_positions, masked_lm_ids, masked_lm_weights,
              next_sentence_labels]
shuffle: true
cache: auto
stages:
  - bucket_batch_by_length:
      column_names: input_ids
      bucket_boundaries: [65, 129, 257, 513]
      bucket_batch_sizes: [128, 64, 32, 16, 16]
      pad_to_bucket_boundary: true
      pad_info:
        input_ids: {value: 0}
        input_mask: {value: 0}
        segment_ids: {value: 0}
        masked_lm_positions: {shape: 80}
        masked_lm_ids: {shape: 80}
        masked_lm_weights: {shape: 80}

"""Every finding code, with its gate and who may see its words. docs/findings.md says what each means."""

from typing import Literal

from planner.sizing.gates import GateName

# "readers" are those who may read the cluster. Anyone else who holds a saved plan's link sees only the code: its words
# may name an account, a user or a reservation, or give a limit and its use.
Audience = Literal["anyone", "readers"]

# A code's gate is the one that it explains, and None is for advice that explains none. What sbatch refuses on account
# of a later gate shows at `accepted` too.
_TABLE: dict[tuple[GateName | None, Audience], str] = {
    ("accepted", "anyone"): """
        architecture_mismatch config_key_missing config_key_repeated config_key_unknown config_keys_conflict
        config_region_needed config_region_unknown config_spelling config_value_invalid config_value_needed
        config_value_null cpu_layout_mismatch custom_setting_denied custom_setting_invalid custom_setting_unsafe
        duplicate_container efa_not_enabled efa_unsupported fractional_device gdr_without_efa gres_not_nvidia
        head_node_too_small hugepages_alone hugepages_not_whole instance_type_in_reservation instance_type_repeated
        instance_type_unknown instances_accelerators_differ instances_cpus_differ instances_gpu_types_differ
        invalid_name invalid_neighbour_rule invalid_quantity invalid_resource_name invalid_selector invalid_toleration
        job_spans_domains kind_misspelt limit_missing name_invalid name_repeated negative_quantity no_containers
        node_counts_invalid node_priority_invalid object_incomplete operator_refuses overhead_without_class
        placement_group_contradicts pod_level_resource pod_level_too_low priority_class_refused real_memory_too_high
        request_above_limit request_not_limit sbatch_ambiguous_option sbatch_bad_value sbatch_byte_order_mark
        sbatch_line_ends sbatch_no_shebang sbatch_options_conflict sbatch_start_delayed sbatch_syntax
        sbatch_unknown_option schedulable_memory_invalid slurm_array_too_large slurm_gres_unknown slurm_partition_closed
        slurm_partition_unknown subnet_repeated suspended too_many_resources unknown_field value_needs_quotes
    """,
    ("accepted", "readers"): """
        slurm_access_unchecked slurm_reservation_invalid
    """,
    ("quota", "anyone"): """
        kueue_borrows kueue_never_admits kueue_preempts kueue_waits limit_range_defaults limit_range_refuses
        priority_class_missing queue_assumed queue_inactive queue_missing queue_refuses_namespace queue_unchecked
        quota_exceeded quota_in_use quota_key_ignored quota_needs_resource quota_use_unknown sbatch_accounting_unchecked
    """,
    ("quota", "readers"): """
        slurm_account_invalid slurm_limit_never slurm_limit_refuses slurm_limit_waits slurm_limits_checked
        slurm_limits_unchecked slurm_partition_denied slurm_qos_invalid
    """,
    ("nodes", "anyone"): """
        accelerator_not_modelled accelerator_request_unread accelerators_stranded accelerators_uneven
        accelerators_unused autoscaled compute_domain_assumed depends_on_order depends_on_packing device_selector_fails
        efa_default efa_layout_assumed fractional_gpu gang_partly_fits held_by_servers hugepages_assumed
        hugepages_margin hyperpod_accelerators_dropped hyperpod_efa_ignored hyperpod_trimmed hyperpod_two_threads
        hyperpod_unknown_type hyperpod_zero_ignored instance_type_missing insufficient_resource karpenter_differs
        karpenter_estimate labels_assumed mig_assumed namespaces_unchecked neighbours_unchecked neuron_count_not_allowed
        neuron_device_unshared neuron_logical_cores neuron_old_name neuron_scheduler_needed new_node_does_not_fit
        new_node_fits new_node_tainted new_node_unknown no_node_fits no_pod_slots no_room_for_daemons no_workloads
        node_estimated nodes_assumed_empty not_modelled other_types_fit placeholder_missing pod_evicted pod_image_pull
        pod_not_running pod_out_of_memory pod_pending pool_taints_tolerated ports_assumed preempts_pods
        replaces_own_pods resource_claim_missing resource_missing resource_unknown role_unchecked rollout_blocked
        rules_unmet sbatch_heterogeneous sbatch_nodes_unknown sbatch_option_unmodelled sbatch_placeholder
        selector_mismatch shares_nodes slurm_feature_unknown slurm_gpu_type_unknown slurm_job_too_large
        slurm_layout_unavailable slurm_no_gpus slurm_no_layout slurm_node_unknown slurm_options_erratic
        slurm_partition_down slurm_releases_differ slurm_room_now slurm_time_limit slurm_too_few_nodes
        slurm_too_many_cpus slurm_too_many_gpus slurm_too_many_nodes slurm_too_much_memory slurm_topology_unfit
        status_differs storage_assumed storage_impossible threads_assumed topology_assumed type_chosen type_from_job
        type_from_manifest unknown_instance_type victims_may_differ volume_claim_assumed volume_claim_missing
        volume_claim_unbound volume_on_one_node waits_for_new_nodes waits_for_running_pods within_estimate_error
    """,
    ("nodes", "readers"): """
        slurm_job_pending slurm_may_wait slurm_nodes_unavailable slurm_nodes_uncertain slurm_reservation_unchecked
        slurm_reservation_waits slurm_setting_unmodelled slurm_waits
    """,
    ("launch", "anyone"): """
        account_quota_exceeded block_size_invalid capacity_block_counts capacity_block_ended capacity_type_unsupported
        instances_unavailable interconnect_impaired karpenter_disk_small karpenter_ignores_claims
        karpenter_label_unknown karpenter_resource_unknown nothing_offered partial_launch_possible
        placement_group_several_types placement_group_unset pool_assumed pool_launches pool_limit_in_use
        pool_limit_reached pool_min_values pool_mismatch pool_overflows pool_tainted pool_types_too_small pool_unusable
        reservation_id_missing reservation_id_wrong_kind reservation_kind_mismatch reservation_needs_one_type
        reservation_not_on_page reservation_platform_mismatch reservation_too_small reservation_type_mismatch
        reservation_unchecked reservation_underused reservation_unknown reservation_unlaunchable
        reservation_zone_mismatch single_zone_ignored single_zone_not_in_parallelcluster spot_price_invalid
        strategy_unsuited subnets_missing subnets_need_instances subnets_share_zone topology_block_missing
        type_not_offered
    """,
    ("gpu_memory", "anyone"): """
        context_too_long dtype_refused gpu_kernel_unknown gpu_kinds_differ gpu_memory_short gpu_memory_tight gpu_too_old
        gpus_shared_by_programs kv_cache_too_large kv_cache_too_small layout_without_efa llm_accelerator_not_covered
        llm_no_gpu llm_not_understood llm_sized_as model_too_new optimizer_refused parallel_size_refused
        processes_above_gpus quantization_refused server_flag_refused server_flag_unread server_not_joined
        training_not_modelled utilization_refused weights_too_large
    """,
    ("host", "anyone"): """
        host_memory_short node_disk_unknown probe_ends_loading weights_beyond_disk weights_volume_assumed
    """,
    (None, "anyone"): """
        accelerators_assumed accelerators_unusable benchmark_differs block_records_disagree block_size_assumed
        block_sizes_unknown block_status_missing block_type_assumed blocks_unused capacity_block_busy
        capacity_block_ending capacity_block_not_active catalogue_stale cluster_kind_changed cluster_observed
        cluster_parts_kept cluster_pods_unknown cluster_stale command_assumed command_launched command_needs_secret
        config_partial config_region_overridden config_value_defaulted config_value_skipped count_above_max
        custom_feature_lost custom_file_unread custom_nodes_unmodelled custom_partition_unmodelled custom_setting_time
        custom_setting_unknown dataset_assumed device_plugin_missing devices_shared devices_short dra_driver_assumed
        efa_across_zones efa_not_requested efa_partial efa_unavailable empty_quantity fp8_saves gpu_memory_assumed
        gpu_use_unknown gres_fractional_gpu hardware_data_missing hardware_not_from_ec2 hyp_unavailable image_assumed
        instance_type_chosen instances_memory_differs instances_networks_differ interconnect_not_given
        interconnect_unknown inventory_without_nodes job_domain_unknown job_in_one_domain job_without_domain
        launch_in_batches launcher_not_joined llm_change_fits llm_nvidia_only llm_settings_assumed memory_in_millibytes
        memory_limit_low memory_scheduling_unknown memory_scheduling_unused memory_without_unit name_assumed
        namespace_assumed neuron_counted_once no_accelerator_nodes no_capacity_blocks no_daemon_pods no_type_fits
        no_usable_nodes node_cordoned node_not_ready node_priority_inverted node_type_unknown node_unavailable
        nodes_differ nodes_in_file_unused nvlink_unused offerings_unknown operator_assumed pair_not_offered
        partition_nodes_missing placeholder_defaulted placement_group_across_zones placement_group_off
        placement_group_with_block pod_details_unknown pods_older_than_nodes pods_on_unknown_nodes pods_pending
        policies_saved price_columns_ignored price_region_assumed price_stale price_unknown priority_assumed
        priority_best_effort processes_mismatch quantization_assumed queue_not_chosen real_memory_custom
        real_memory_doubtful real_memory_tight records_incomplete repeated_field replicas_assumed reservations_cached
        reservations_not_fetched reservations_stale resource_misspelt runtime_class_assumed runtime_missing
        runtime_resources_replaced sbatch_array sbatch_field_unused sbatch_line_ignored sbatch_line_off
        sbatch_memory_unit sbatch_option_repeated sbatch_plugin_assumed sbatch_type_from_constraint scaled_to_zero
        schedulable_memory_low scheduler_assumed sequence_too_long server_address share_not_requested shm_above_limit
        shm_on_disk shm_small slurm_cluster_idle slurm_cost_unknown slurm_details_unknown slurm_devices_idle
        slurm_devices_shared slurm_exclusive_recommended slurm_feature_assumed slurm_few_cpus slurm_gpus_by_exclusive
        slurm_gpus_spread slurm_hyperpod_gres slurm_hyperpod_rules slurm_job_not_pending slurm_jobs_left_out
        slurm_memory_just_over slurm_memory_scheduling_assumed slurm_memory_scheduling_changed slurm_memory_unscheduled
        slurm_no_gpu_held slurm_nodes_assumed slurm_nodes_cut slurm_nodes_down slurm_output_missing
        slurm_partition_assumed slurm_partition_defaults slurm_takes_all_memory slurm_verdicts_limited
        slurm_version_assumed spanning_left_out speed_calibrated speed_estimated speed_not_ranked speed_target_missed
        speed_unmeasured spot_price_ignored spot_price_in_template spot_price_too_low static_launch_best_effort
        strategy_unused subnet_zone_unknown taints_tolerated too_few_nodes too_long_to_correct topology_names_assumed
        traffic_carried training_dequantizes training_gradients_whole
        training_kernels training_measured training_output_lost training_read training_rounds_updates
        training_text_only training_unmeasured type_retired usage_applied usage_assumed usage_cpu_bound usage_evidence
        usage_gpu_memory_reserved usage_gpus_idle usage_not_applied usage_not_measured usage_out_of_memory
        usage_outgrows_type usage_series_missing usage_smaller_gpu usage_too_little_history usage_type_unknown
        usage_workloads_left_out value_corrected vllm_release_unread vllm_settings work_cost_rough worker_resources
        zone_not_in_region
    """,
}
CODES = {code: row for row, codes in _TABLE.items() for code in codes.split()}

# These are about the age of Nodefit's data, not about the job.
STALE = frozenset(("catalogue_stale", "price_stale", "cluster_stale", "reservations_stale"))
# A model server refuses these settings on any amount of memory.
SERVER_REFUSES = frozenset(
    ("parallel_size_refused", "dtype_refused", "utilization_refused", "gpu_too_old", "model_too_new")
)
# The stages find these in a script's own options. A job that is already queued has got past them.
OF_THE_SCRIPT = frozenset(("sbatch_unknown_option", "sbatch_options_conflict", "sbatch_option_unmodelled"))


def gate_of(code: str) -> GateName | None:
    return CODES[code][0] if code in CODES else None


def is_for_anyone(code: str) -> bool:
    """A code that is not listed is hidden."""
    return code in CODES and CODES[code][1] == "anyone"

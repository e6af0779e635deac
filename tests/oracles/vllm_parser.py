"""Puts command lines to an installed vLLM's own argument parser. It needs no GPU, and none of Nodefit.

    PYTHON tests/oracles/vllm_parser.py < lines.json

Each line is the words after `vllm serve`. It prints the parser's flags and, for each line, its values or null.
"""

import contextlib
import io
import json
import sys

KEPT = (
    *("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size", "max_model_len", "dtype", "quantization"),
    *("gpu_memory_utilization", "kv_cache_dtype", "max_num_seqs", "max_num_batched_tokens", "nnodes", "model_tag"),
)


def serve_parser():
    import vllm.platforms
    from vllm.platforms.cpu import CpuPlatform

    vllm.platforms._current_platform = CpuPlatform()  # with no device, it cannot work out its defaults
    from vllm.entrypoints.cli.serve import ServeSubcommand

    try:
        from vllm.utils.argparse_utils import FlexibleArgumentParser
    except ImportError:
        from vllm.utils import FlexibleArgumentParser
    parser = FlexibleArgumentParser()
    return parser, ServeSubcommand().subparser_init(parser.add_subparsers(dest="subparser"))


def parsed(parser, words):
    try:
        values = vars(parser.parse_args(["serve", *words]))
    except (SystemExit, ValueError):
        return None
    return {name: values.get(name) for name in KEPT}


if __name__ == "__main__":
    with contextlib.redirect_stdout(io.StringIO()):
        whole, serve = serve_parser()
        answers = [parsed(whole, words) for words in json.load(sys.stdin)]
    print("\n" + json.dumps({"flags": sorted(serve._option_string_actions), "lines": answers}))

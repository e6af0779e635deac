# The whole repository is checked, since a quota or a pool in one file counts for the workloads in the others.
- id: nodefit
  name: nodefit
  description: Check that accelerator jobs fit their nodes, quotas and operators.
  entry: nodefit check --format line
  args: [.]
  language: python
  files: (?i)\.(ya?ml|json|toml|sbatch|slurm|sh|bash|sub|batch|job|template|tpl|tmpl|yaml-template)$
  pass_filenames: false

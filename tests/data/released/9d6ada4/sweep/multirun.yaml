hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}
  sweep:
    dir: ${oc.env:EVORUN_SWEEP_FOLDER}
    subdir: ${hydra.job.num}
  launcher:
    _target_: hydra._internal.core_plugins.basic_launcher.BasicLauncher
  sweeper:
    _target_: hydra._internal.core_plugins.basic_sweeper.BasicSweeper
    max_batch_size: null
    params: null
  help:
    app_name: ${hydra.job.name}
    header: '${hydra.help.app_name} is powered by Hydra.

      '
    footer: 'Powered by Hydra (https://hydra.cc)

      Use --hydra-help to view Hydra specific help

      '
    template: '${hydra.help.header}

      == Configuration groups ==

      Compose your configuration from those groups (group=option)


      $APP_CONFIG_GROUPS


      == Config ==

      Override anything in the config (foo.bar=value)


      $CONFIG


      ${hydra.help.footer}

      '
  hydra_help:
    template: 'Hydra (${hydra.runtime.version})

      See https://hydra.cc for more info.


      == Flags ==

      $FLAGS_HELP


      == Configuration groups ==

      Compose your configuration from those groups (For example, append hydra/job_logging=disabled
      to command line)


      $HYDRA_CONFIG_GROUPS


      Use ''--cfg hydra'' to Show the Hydra config.

      '
    hydra_help: ???
  hydra_logging:
    version: 1
    root: null
    disable_existing_loggers: false
  job_logging:
    version: 1
    root: null
    disable_existing_loggers: false
  env: {}
  mode: MULTIRUN
  searchpath: []
  callbacks: {}
  output_subdir: null
  overrides:
    hydra:
    - hydra.sweep.dir=${oc.env:EVORUN_SWEEP_FOLDER}
    - hydra.output_subdir=null
    - hydra/job_logging=none
    - hydra/hydra_logging=none
    - hydra.mode=MULTIRUN
    task:
    - env=pendulum
    - policy.hidden=[4]
    - strategy.population=16
    - stop.generations=400
    - eval.every=3
    - eval.episodes=4
    - eval.score_episodes=2
    - checkpoint.keep=2
    - ++seed=0,1,2
  job:
    name: multirun
    chdir: null
    override_dirname: ++seed=0,1,2,checkpoint.keep=2,env=pendulum,eval.episodes=4,eval.every=3,eval.score_episodes=2,policy.hidden=[4],stop.generations=400,strategy.population=16
    id: ???
    num: ???
    config_name: config
    env_set: {}
    env_copy: []
    config:
      override_dirname:
        kv_sep: '='
        item_sep: ','
        exclude_keys: []
  runtime:
    version: 1.3.8
    version_base: '1.3'
    cwd: /tmp/project
    config_sources:
    - path: hydra.conf
      schema: pkg
      provider: hydra
    - path: evorun.conf
      schema: pkg
      provider: main
    - path: ''
      schema: structured
      provider: schema
    output_dir: ???
    choices:
      cluster: local
      policy: mlp
      optimizer: ranger
      strategy: es
      env: pendulum
      hydra/env: default
      hydra/callbacks: null
      hydra/job_logging: none
      hydra/hydra_logging: none
      hydra/hydra_help: default
      hydra/help: default
      hydra/sweeper: basic
      hydra/launcher: basic
      hydra/output: default
  verbose: false
seed: 0
backend: auto
device: cpu
workers: null
init_from: null
import_from: null
tensorboard: false
rollout:
  episodes: 1
  survival_weight: 1.0
  precision: float32
schedule:
  lr:
    shape: constant
    generations: 300
    final: 0.1
  sigma:
    shape: constant
    generations: 300
    final: 0.1
eval:
  every: 3
  episodes: 4
  score_episodes: 2
stop:
  generations: 400
  steps: null
  seconds: null
  score: null
checkpoint:
  every_seconds: 30
  keep: 2
tuning:
  step_size: 0.03
  sgd_gain: 1.0
env:
  name: pendulum
  id: Pendulum-v1
  kwargs: {}
  max_steps: null
  reuse: null
  wrappers: []
  xml_checksum: null
  opponent: null
  tuned:
    any:
      policy:
        hidden:
        - 32
        activation: relu
      strategy:
        population: 256
        sigma: 0.05
      rollout:
        episodes: 2
      eval:
        episodes: 256
      stop:
        generations: 600
    ga:
      strategy:
        population: 512
        sigma: 0.1
      rollout:
        episodes: 8
      stop:
        generations: 300
    snes:
      strategy:
        population: 64
        sigma: 0.1
        centre_lr: 2.0
        sigma_lr: 0.02
      stop:
        generations: 2500
strategy:
  name: es
  _target_: evorun.strategies.ES
  population: 16
  sigma: 0.1
  noise: gaussian
  tuned:
    tuning:
      sgd_gain: ${evorun.product:${strategy.sigma},30}
optimizer:
  name: ranger
  _target_: evorun.optim.Ranger
  lr: ${evorun.product:${tuning.step_size},3}
  betas:
  - 0.9
  - 0.98
  eps: 1.0e-08
  weight_decay: 0.0
  decoupled_weight_decay: false
  rectified: true
  lookahead: true
  lookahead_steps: 6
  lookahead_alpha: 0.5
  adabelief: false
  gradient_centralization: false
  swa: false
policy:
  name: mlp
  _target_: evorun.policies.mlp.MLP
  hidden:
  - 4
  activation: tanh
  layer_norm: false
  normalize: true
cluster:
  name: local
  address: null
  timeout: 30
  files: []

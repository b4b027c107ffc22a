# Any Gymnasium environment, and the base of the presets. A preset adds a `tuned` section with settings
# for `any` strategy and for single strategies. Some have a `gpu_population`, which is an estimate.
id: null
kwargs: {}
max_steps: null
reuse: null
wrappers: []
vary: {}
observation_noise: 0.0
action_noise: 0.0
# Filled in for your own xml_file: of that file, and of the model that MuJoCo compiles from it.
xml_checksum: null
model_checksum: null
opponent: null

# Any Gymnasium environment, and the base of the presets. A preset adds a `tuned` section with settings
# for `any` strategy and for single strategies.
name: gym
id: null
kwargs: {}
max_steps: null
reuse: null
wrappers: []
xml_checksum: null  # filled in for your own xml_file
opponent: null

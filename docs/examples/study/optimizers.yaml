defaults: [common, _self_]

# The best of each arm's tuning. Every optimizer derives its learning rate from this step size.
chosen:
  hopper: {ranger: 0.02, ranger_plus: 0.04, radam: 0.04, adabelief: 0.04, adam_delta: 0.04}
  half_cheetah: {ranger: 0.02, ranger_plus: 0.04, radam: 0.04, adabelief: 0.02, adam_delta: 0.02}
  walker2d: {ranger: 0.02, ranger_plus: 0.04, radam: 0.01, adabelief: 0.04, adam_delta: 0.02}
tuning:
  step_size: ${chosen.${env.name}.${optimizer.name}}

hydra:
  sweeper:
    params:
      env: hopper,half_cheetah,walker2d
      optimizer: ranger,ranger_plus,radam,adabelief,adam_delta

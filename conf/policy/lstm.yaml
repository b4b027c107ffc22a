name: lstm
_target_: evorun.policies.lstm.LSTM
units: 8
normalize: true

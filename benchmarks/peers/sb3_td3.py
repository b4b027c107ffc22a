"""Stable-Baselines3's TD3 updates alone, without stepping an environment, and with torch's fused Adam."""

import json
import sys
import time

import torch
from stable_baselines3 import TD3
from stable_baselines3.common.logger import Logger

updates, batch, threads, *hidden = map(int, sys.argv[1:])
torch.set_num_threads(threads)
options = {"net_arch": hidden, "optimizer_kwargs": {"fused": True}}
model = TD3("MlpPolicy", "HalfCheetah-v5", learning_starts=10_000, policy_kwargs=options, device="cpu")
model.learn(2000)
model.set_logger(Logger(None, []))
model.train(50, batch)
started = time.perf_counter()
model.train(updates, batch)
print(json.dumps({"updates_per_second": updates / (time.perf_counter() - started)}))

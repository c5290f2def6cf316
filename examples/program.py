"""A stand-in for a costly program: it takes settings as arguments, and prints a made-up yield last."""

import argparse
import math

parser = argparse.ArgumentParser()
parser.add_argument("--temperature", type=float, required=True)
parser.add_argument("--minutes", type=float, required=True)
parser.add_argument("--catalyst", required=True)
parser.add_argument("--loading", type=float, default=0.0)
settings = parser.parse_args()

activity = {"Pd": 1.0, "Ni": 0.6, "none": 0.0}[settings.catalyst] * settings.loading + 0.1
rate = activity * math.exp((settings.temperature - 60) / 20) / 60
decay = math.exp((settings.temperature - 90) / 12) / 30 + settings.loading / 2000
print("Running the reaction")
print(100 * (1 - math.exp(-rate * settings.minutes)) * math.exp(-decay * settings.minutes))

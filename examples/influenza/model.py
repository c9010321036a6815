"""Influenza in a closed school, one event at a time (Gillespie 1977).

A boy is susceptible, then infectious, then in bed where he infects nobody, then recovered.
"""

import math
import random

# Stays in bed vary by half their mean. Exponential ones cannot empty the beds as fast as observed.
STAY_SHAPE = 4


def simulate(
    beta: float, gamma: float, delta: float, population: int, days: int, seed: int
) -> dict[str, list[int]]:
    """The number of boys in bed on each day, from two days after the first became infectious."""
    rng = random.Random(seed)
    susceptible, infectious = population - 1, 1
    time = -2.0
    in_bed = [0] * days
    while infectious > 0 and time < days:
        infection = beta * susceptible / population
        time += rng.expovariate((infection + gamma) * infectious)
        if rng.random() * (infection + gamma) < infection:
            susceptible, infectious = susceptible - 1, infectious + 1
        else:
            infectious -= 1
            end = time + rng.gammavariate(STAY_SHAPE, 1 / (STAY_SHAPE * delta))
            for day in range(max(0, math.ceil(time)), min(days, math.ceil(end))):
                in_bed[day] += 1
    return {"in_bed": in_bed}

"""Open a dataset that `branchflip dataset export` wrote, and score a model's replies by running them.

compute_score and compute_score_batch are verl's reward functions, and branchflip_reward is TRL's. They come
from branchflip.reward, which is the reward.py of every exported dataset and which lists the settings.
"""

from .dataset import Dataset, Question, Result
from .reward import ScoringError, branchflip_reward, compute_score, compute_score_batch

__all__ = ["Dataset", "Question", "Result", "ScoringError", "branchflip_reward", "compute_score", "compute_score_batch"]

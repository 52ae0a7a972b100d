"""Saves a PyTorch model with an input and its output. Then run: convcheck models/net"""

from pathlib import Path

import numpy as np
import torch

model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3, padding=1), torch.nn.ReLU()).eval()

Path("models/net").mkdir(parents=True, exist_ok=True)
x = torch.randn(1, 3, 32, 32)
torch.onnx.export(model, (x,), "models/net/model.onnx")
np.savez("models/net/inputs.npz", x.numpy())
np.savez("models/net/outputs.npz", model(x).detach().numpy())

"""Saves a PyTorch model with an input and its output. Then run: convcheck exports/net"""

from pathlib import Path

import numpy as np
import torch

model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3, padding=1), torch.nn.ReLU()).eval()

Path("exports/net").mkdir(parents=True, exist_ok=True)
x = torch.randn(1, 3, 32, 32)
torch.onnx.export(model, (x,), "exports/net/model.onnx")
np.savez("exports/net/inputs.npz", x.numpy())
np.savez("exports/net/outputs.npz", model(x).detach().numpy())

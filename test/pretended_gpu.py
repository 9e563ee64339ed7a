"""Tensors that compute on the CPU under a GPU's rules: they neither mix with the host's nor become arrays unasked."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _device
from torch.utils._pytree import tree_leaves, tree_map_only

CUDA = torch.device("cuda")


class OnGpu(torch.Tensor):
    device, is_cpu, is_cuda = CUDA, False, True
    __torch_function__ = torch._C._disabled_torch_function_impl

    def cpu(self):
        return self.as_subclass(torch.Tensor).clone()

    def numpy(self, force=False):
        assert force, "a GPU's tensor was taken for an array"
        return self.cpu().detach().numpy()


def _marked(tensor):
    tensor.__class__ = OnGpu
    return tensor


class PretendedGpu(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        tensors = [leaf for leaf in tree_leaves((arguments, keywords)) if isinstance(leaf, torch.Tensor)]
        if function is torch.Tensor.to and CUDA in (*arguments[1:], keywords.get("device")):
            return _marked(arguments[0].detach().clone())
        on_gpu = any(isinstance(tensor, OnGpu) for tensor in tensors)
        if function is torch.Tensor.copy_ or function is torch.Tensor.__getitem__:
            on_gpu = isinstance(arguments[0], OnGpu)
        elif on_gpu:
            on_host = [tensor for tensor in tensors if not isinstance(tensor, OnGpu) and tensor.dim()]
            assert not on_host, f"{function} mixes two devices"
        if function in _device._device_constructors():
            on_gpu |= (keywords.get("device") or _device.CURRENT_DEVICE) == CUDA
            keywords["device"] = "cpu"
        result = function(*arguments, **keywords)
        return tree_map_only(torch.Tensor, _marked, result) if on_gpu else result

"""A PyTorch program with a bug: a CUDA graph keeps the address of a tensor that is released."""
import torch


def build_cache() -> torch.Tensor:
    return torch.ones(64 << 20, device="cuda")


def main() -> None:
    cache = build_cache()
    cache.sum()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = cache.sum()
    del cache
    torch.cuda.empty_cache()
    graph.replay()
    print(total.item())


if __name__ == "__main__":
    main()

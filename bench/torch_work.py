"""The PyTorch work that the benchmarks time. Each maker gives a step, which returns a number.

A step frees all that it allocates, so that the layer can be switched between any two.
"""
import functools
from typing import Any, Callable, Dict, Tuple

import torch

Step = Callable[[], float]


def trainer(batch_size: int, capturable: bool = False) -> Callable[[], torch.Tensor]:
    """Trains a 2-layer transformer."""
    torch.manual_seed(1)
    layer = torch.nn.TransformerEncoderLayer(512, 8, dropout=0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 2).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), capturable=capturable)
    batch, wanted = torch.randn(2, batch_size, 128, 512, device="cuda")

    def train() -> torch.Tensor:
        loss = torch.nn.functional.mse_loss(model(batch), wanted)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    return train


def eager(train: Callable[[], torch.Tensor]) -> Step:
    return lambda: train().item()


def replayed(work: Callable[[], torch.Tensor], replays: int) -> Step:
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        work()
    with torch.cuda.graph(graph, stream=side):
        result = work()

    def step(_owner: object = work) -> float:  # the graph needs the work's tensors alive
        for _ in range(replays):
            graph.replay()
        return result.item()

    return step


def ten_kernels() -> Callable[[], torch.Tensor]:
    start = torch.ones(1, device="cuda")
    return lambda: sum([start] * 10, start)


@functools.lru_cache(maxsize=None)
def llama() -> Tuple[Any, torch.Tensor]:
    """A 12-layer Llama with LoRA, whose GPU always waits for the CPU, and a batch of tokens."""
    from peft import LoraConfig, get_peft_model
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(1)
    with torch.device("cuda"):
        base = LlamaForCausalLM(LlamaConfig(vocab_size=32000, hidden_size=512, num_hidden_layers=12,
                                            intermediate_size=1408, num_attention_heads=8))
    adapters = LoraConfig(r=8, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")
    return get_peft_model(base, adapters).bfloat16(), torch.randint(32000, (4, 256), device="cuda")


def llama_training() -> Step:
    model, tokens = llama()
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad])

    def step() -> float:
        loss = model(input_ids=tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


def llama_prefetching() -> Step:
    """No wait orders the step's launches with the copy of the next batch."""
    train, side, batch = llama_training(), torch.cuda.Stream(), llama()[1].cpu().pin_memory()
    with torch.cuda.stream(side):
        staged = torch.empty_like(batch, device="cuda")

    def step() -> float:
        with torch.cuda.stream(side):
            staged.copy_(batch, non_blocking=True)
        loss = train()
        side.synchronize()
        return loss

    return step


def llama_generation() -> Step:
    model, tokens = llama()
    return lambda: model.generate(input_ids=tokens[:1, :32], max_new_tokens=3, min_new_tokens=3,
                                  do_sample=False, pad_token_id=0)[0, -1].item()


def fill_rings() -> None:
    """Makes more launches, bytes of arguments and past blocks than the layer keeps by default."""
    tensors = [torch.ones(1, device="cuda")]
    for _ in range(60_000):
        torch.empty_like(tensors[0].neg())
    for _ in range(12_000):
        torch.empty_like(tensors[0])
        torch._foreach_neg_(tensors)
    torch.cuda.synchronize()


MAKERS: Dict[str, Callable[[], Step]] = {
    "llama training": llama_training,
    "llama prefetching": llama_prefetching,
    "llama generation": llama_generation,
    "small": lambda: eager(trainer(32)),
    "tiny": lambda: eager(trainer(2)),
    "large": lambda: eager(trainer(256)),
    "graph": lambda: replayed(trainer(8, capturable=True), 2),
    "short graph": lambda: replayed(ten_kernels(), 100),
}

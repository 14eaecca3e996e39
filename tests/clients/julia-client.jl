# The allocate, read, free loop through ccall, for which Julia opens the loader with RTLD_DEEPBIND.
const loader = "libze_loader.so.1"
const Handle = Ptr{Cvoid}
const defaults = zeros(UInt64, 8) # a descriptor of zeros

# @ze name(argument::Type, ...) calls the loader, and throws unless the call succeeds.
macro ze(call)
    name = call.args[1]
    esc(quote
        result = @ccall loader.$name($(call.args[2:end]...))::UInt32
        result == 0 || error($(string(name)), " failed: ", repr(result))
    end)
end

# @create passes one more argument, and returns the handle that the call stores there.
macro create(call)
    push!(call.args, :(created::Ptr{Handle}))
    esc(:(let created = Ref{Handle}()
        @ze $call
        created[]
    end))
end

function create_kernel(context, device, name)
    program = Ref{Handle}()
    @ze zeModuleCreate(context::Handle, device::Handle, defaults::Ptr{UInt64}, program::Ptr{Handle},
                       C_NULL::Handle)
    GC.@preserve name begin
        desc = UInt64[0, 0, 0, UInt64(pointer(name))]
        @create zeKernelCreate(program[]::Handle, desc::Ptr{UInt64})
    end
end

function main(rounds)
    one = Ref{UInt32}(1)
    @ze zeInit(0::UInt32)
    driver = @create zeDriverGet(one::Ptr{UInt32})
    device = @create zeDeviceGet(driver::Handle, one::Ptr{UInt32})
    context = @create zeContextCreate(driver::Handle, defaults::Ptr{UInt64})
    queue = @create zeCommandQueueCreate(context::Handle, device::Handle, defaults::Ptr{UInt64})
    list = @create zeCommandListCreate(context::Handle, device::Handle, defaults::Ptr{UInt64})
    kernel = create_kernel(context, device, "read_words")

    for _ in 1:rounds
        block = @create zeMemAllocHost(context::Handle, defaults::Ptr{UInt64}, 4096::Csize_t,
                                       0::Csize_t)
        @ze zeKernelSetArgumentValue(kernel::Handle, 0::UInt32, 8::Csize_t, block::Ref{Handle})
        @ze zeCommandListAppendLaunchKernel(list::Handle, kernel::Handle,
                                            UInt32[1024, 1, 1]::Ptr{UInt32}, C_NULL::Handle,
                                            0::UInt32, C_NULL::Handle)
        @ze zeCommandListClose(list::Handle)
        @ze zeCommandQueueExecuteCommandLists(queue::Handle, 1::UInt32, list::Ref{Handle},
                                              C_NULL::Handle)
        @ze zeCommandQueueSynchronize(queue::Handle, typemax(UInt64)::UInt64)
        @ze zeCommandListReset(list::Handle)
        @ze zeMemFree(context::Handle, block::Handle)
    end
    println(rounds, " rounds")
end

main(4000)

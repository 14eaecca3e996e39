#include "cli/log/formats.h"

#include "diagnose/intel_lines.h"

#define CUDA FAULTLINE_PLATFORM_CUDA
#define E(name) .error = FL_ERROR_##name

#define OF_CUDA \
    .cues = "cuda nccl cublas cudnn cuctx cuevent cuipc culaunch cumem custream gpuassert"
#define OF_ZE .cues = "ze_ ze: zeerror zecommand zeevent zero sycl xpu oneapi ccl device_lost"
#define OF_GPU \
    .cues = "gpu cuda nccl cublas cudnn cufft cusolver cusparse nvrm nvidia nvlink nvml \
level_zero ze_result ur_result sycl i915 hiperror hsa_ rocm sanitizer"

/* The driver's name for a result, which serves for the runtime's too; and the text of both. */
#define RESULT(number, error, name, text, ...)             \
    {"CUDA_ERROR_" name, E(error), .cuda_result = number}, \
    {                                                      \
        text, E(error), .cuda_result = number, __VA_ARGS__ \
    }

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* clang-format off */
static const struct fl_message_format cuda_program = {.platform = CUDA, FL_WORDINGS(
    RESULT(208, DOUBLE_MAP, "ALREADY_MAPPED", "resource already mapped"),
    RESULT(214, ECC, "ECC_UNCORRECTABLE", "uncorrectable ECC error encountered"),
    RESULT(220, NVLINK, "NVLINK_UNCORRECTABLE", "uncorrectable NVLink error"),
    RESULT(226, PEER_OR_HARDWARE, "CONTAINED", "invalid access of peer GPU memory"),
    RESULT(700, ILLEGAL_ADDRESS, "ILLEGAL_ADDRESS", "illegal memory access"),
    RESULT(702, TIMEOUT, "LAUNCH_TIMEOUT", "launch timed out and was terminated"),
    RESULT(710, ASSERTION, "ASSERT", "device-side assert triggered"),
    RESULT(712, DOUBLE_REGISTER, "HOST_MEMORY_ALREADY_REGISTERED", "requested memory range is already mapped"),
    RESULT(714, STACK_OVERFLOW, "HARDWARE_STACK_ERROR", "hardware stack error"),
    RESULT(715, ILLEGAL_INSTRUCTION, "ILLEGAL_INSTRUCTION", "illegal instruction was encountered"),
    RESULT(716, MISALIGNED, "MISALIGNED_ADDRESS", "misaligned address", OF_CUDA),
    RESULT(717, ADDRESS_SPACE, "INVALID_ADDRESS_SPACE", "not supported on global/shared address space"),
    RESULT(718, INVALID_PC, "INVALID_PC", "invalid program counter", OF_CUDA),
    RESULT(719, LAUNCH_FAILED, "LAUNCH_FAIL", "unspecified launch failure"),
    RESULT(721, TENSOR_MEMORY, "TENSOR_MEMORY_LEAK", "tensor memory not completely freed"),
    RESULT(810, MPS_TERMINATED, "MPS_CLIENT_TERMINATED", "MPS client has been terminated"),
    RESULT(911, EXTERNAL_DEVICE, "EXTERNAL_DEVICE", "in external entity outside of CUDA"),
    RESULT(999, FAILURE, "UNKNOWN", "CUDA error: unknown error"),
    {"of misaligned address 0x"}, /* UBSan's */
    {"Illegal address during kernel execution", E(ILLEGAL_ADDRESS), .cuda_result = 700}, /* OpenACC */
    {"uncorrectable ECC error", E(ECC), OF_GPU},
    {"failed to open ipc mem handle%J(Element already exists)", E(DOUBLE_MAP)}, /* UCX */
    {"CUBLAS_STATUS_EXECUTION_FAILED", E(FAILURE)},
    {"CUDNN_STATUS_EXECUTION_FAILED", E(FAILURE)},
    {"CUFFT_EXEC_FAILED", E(FAILURE)},
    {"GPU is lost", E(OFF_BUS)}, /* NVML */
    {"Unable to determine the device handle for GPU", E(NEEDS_RESET)},
    {"GPU sync failed", E(FAILURE)}, /* TensorFlow */
    {"DeepEP timeout", E(FAILURE)},
    {"GPU requires reset", E(NEEDS_RESET)},
    {"error %n", OF_CUDA}, {"code %n", OF_CUDA}, {"failure %n", OF_CUDA}, {"status %n", OF_CUDA},
    {"result %n", OF_CUDA}, {"returned %n", OF_CUDA}, {"failed with %n", OF_CUDA},
    {"value %n", .cues = "cuipc cumemhost"})};

static const struct fl_message_format ze_program = {.platform = FAULTLINE_PLATFORM_LEVEL_ZERO, FL_WORDINGS(
    {"DEVICE_LOST", E(DEVICE_LOST), OF_ZE},
    {"0x70000001", E(DEVICE_LOST), OF_ZE}, {"1879048193", E(DEVICE_LOST), OF_ZE},
    {"device hung, reset, was removed", E(DEVICE_LOST)},
    {"DEVICE_REQUIRES_RESET", E(NEEDS_RESET)},
    {"0x70000006", E(NEEDS_RESET), OF_ZE}, {"1879048198", E(NEEDS_RESET), OF_ZE},
    {"device requires a reset", E(NEEDS_RESET), OF_ZE},
    {"ZE_RESULT_ERROR_UNKNOWN", E(DEVICE_LOST)}, {"UR_RESULT_ERROR_UNKNOWN", E(DEVICE_LOST)},
    {"0x7ffffffe~", E(DEVICE_LOST), OF_ZE}, {"2147483646", E(DEVICE_LOST), OF_ZE},
    {"ZE_RESULT_ERROR_OVERLAPPING_REGIONS", E(DOUBLE_MAP)},
    {"AssertHandler::printMessage", E(ASSERTION)})};

static const struct fl_message_format any_program = {FL_WORDINGS(
    {"thrown during kernel execution", E(ASSERTION)}, /* Julia */
    {"exception occurred during kernel execution", E(ASSERTION)},
    {"VK_ERROR_DEVICE_LOST", E(FAILURE)}, {"vk::%*ErrorDeviceLost", E(FAILURE)},
    {"Memory access fault by GPU", E(FAILURE)}, /* AMD's */
    {"\"event\":\"fault\"", E(FAILURE)},        /* a line of the layer's JSON that cannot be parsed */
    {"default"}, {"faultline"}, {"== ERROR SUMMARY: 0"}, {"== ERROR SUMMARY", E(NOTICE)},
    {"error", E(NOTICE), OF_GPU}, {"fail", E(NOTICE), OF_GPU}, {"fault", E(NOTICE), OF_GPU})};

static const struct fl_message_format nvidia_kernel = {
    "NVIDIA's kernel driver", CUDA, .from_kernel_log = true, .reach = 256, FL_WORDINGS(
    {"SXid (%*): %d, Fatal", E(NVLINK), .action = FL_ACTION_RESET},
    {"SXid (%*): %d,", E(NOTICE)},
    {"Xid (PCI:%g%*): %i,? pid=%p?, name=%C,", E(FAILURE)},
    {"Xid (%g): %i,", E(FAILURE)},
    {"GPU %g.%d: GPU has fallen off the bus", E(OFF_BUS), .action = FL_ACTION_REBOOT},
    {"has fallen off the bus", E(OFF_BUS), FL_PART_OR_NEW, .action = FL_ACTION_REBOOT},
    {"RmInitAdapter failed", E(NEEDS_RESET)},
    {"MMU Fault: ENGINE %E", 0, FL_PART},
    {"faulted @ 0x%u%y", E(PAGE_FAULT), FL_PART_OR_NEW},
    {"UNRECOGNIZED", E(UNDECODED), FL_PART, "faulted fault_ client"},
    {"RO_VIOLATION", 0, FL_PART | FL_READ_ONLY},
    {"POISONED", E(ECC), FL_PART, "type_"},
    {"ATOMIC_VIOLATION", E(ATOMIC), FL_PART},
    {"ACCESS_TYPE_PHYS_%t", E(PHYSICAL), FL_PART},
    {"ACCESS_TYPE_VIRT_%t", 0, FL_PART},
    {"ACCESS_TYPE_%t", 0, FL_PART},
    {"Warp Exception on (%*): %X", E(EXCEPTION), FL_PART},
    {"ESR 0x%x=0x%x? 0x", 0, FL_PART | FL_WARP_ERROR},
    {"Nonfatal XC", E(NOTICE), FL_PART},
    {"caused by previous Xid %i", E(FAILURE), FL_PART},
    {"to 0x0 (None)", E(NOTICE), FL_PART},
    {"to 0x%x (Drain P2P", 0, FL_PART, .action = FL_ACTION_DRAIN},
    {"to 0x%x (Node Reboot", 0, FL_PART, .action = FL_ACTION_REBOOT})};

static const struct fl_message_format iommu = {"the IOMMU's driver", .from_kernel_log = true, FL_WORDINGS(
    {"IO_PAGE_FAULT? device=%g.", E(IOMMU)},
    {"Request device [%g.%d]", E(IOMMU)})};

static const struct fl_message_format assertion = {"NVIDIA's driver", CUDA, FL_WORDINGS(
    {"block: [%*] Assertion `%Q` failed", E(ASSERTION), FL_AFTER_PLACE},
    {"block: [%*] Assertion `%Q", E(ASSERTION), FL_AFTER_PLACE})};

static const struct fl_message_format own_check = {"a kernel's own check", FL_WORDINGS(
    {"Assertion failed: %F:%l, condition: %Q", E(ASSERTION)})}; /* DeepEP and DeepGEMM */

static const struct fl_message_format sanitizer = {
    "compute-sanitizer", CUDA, .from_sanitizer = true, .reach = 16 * FL_KIB, FL_WORDINGS(
    {"Invalid __global__ %t? of size %s", E(PAGE_FAULT)},
    {"Invalid __shared__ %t? of size %s", E(SHARED_MEMORY)},
    {"Invalid __local__ %t? of size %s", E(LOCAL_MEMORY)},
    {"Invalid __%*__ %t of size %s", E(ADDRESS_SPACE)},
    {"Potential invalid __shared__ %t? of size %s", E(CLUSTER)},
    {"== Warp %X", E(EXCEPTION)}, {"== Lane %X", E(EXCEPTION)},
    {"== Stack overflow", E(STACK_OVERFLOW)},
    {"== Out-of-range shared or local address", E(SHARED_MEMORY)},
    {"== Misaligned shared or local address", E(MISALIGNED)},
    {"== Illegal instruction", E(ILLEGAL_INSTRUCTION)},
    {"== Trace/breakpoint trap", E(TRAP)},
    {"== Tensor Memory column", E(TENSOR_MEMORY)},
    {"Malloc/Free %W encountered", E(DEVICE_HEAP)},
    {"== Leaked %z bytes at 0x%a", E(LEAK)},
    {"Use-after-free on allocation of size %z bytes? at 0x%b", E(FREED_IN_STREAM)},
    {"Use-before-alloc on allocation of size %z bytes? at 0x%b", E(NOT_YET_ALLOCATED)},
    {"Uninitialized __global__ memory %t? of size %s", E(UNINITIALIZED)},
    {"Uninitialized __shared__ memory %t? of size %s", E(UNINITIALIZED), FL_NO_ADDRESS},
    {"Host API memory access error at host access to 0x%a", E(PAGE_FAULT), FL_COPY_ENGINE},
    {"Host API uninitialized memory access", E(UNINITIALIZED), FL_COPY_ENGINE},
    {"Race reported between %t access at %S", E(RACE)},
    {"hazard detected%*at __shared__", E(RACE)},
    {"hazard detected%*at global address 0x%a", E(RACE)},
    {"Barrier error detected", E(BARRIER)},
    {"== Deadlock detected in %J) at %S", E(BARRIER)},
    {"Address 0x%a is out of bounds", E(PAGE_FAULT), FL_PART_OR_NEW},
    {"Access to 0x%a is out of bounds", E(PAGE_FAULT), FL_PART_OR_NEW},
    {"Access at 0x%a is out of bounds", E(PAGE_FAULT), FL_PART_OR_NEW},
    {"Address 0x%a is misaligned", E(MISALIGNED), FL_PART_OR_NEW},
    {"Access to 0x%a is misaligned", E(MISALIGNED), FL_PART_OR_NEW},
    {"Access at 0x%a is misaligned", E(MISALIGNED), FL_PART_OR_NEW},
    {"Address 0x%a", 0, FL_PART, .cues = "====="},
    {"Uninitialized access %W 0x%a", E(UNINITIALIZED), FL_PART},
    {"nearest allocation at 0x%b of size %z", 0, FL_PART},
    {"== at %S", 0, FL_PART},
    {"== and %t access at %S", 0, FL_PART | FL_OTHER_ACCESS},
    {"Read Thread (%J) at %S", 0, FL_PART | FL_OTHER_ACCESS},
    {"Write Thread (%J) at %S", 0, FL_PART | FL_OTHER_ACCESS},
    {"Device Frame: %S", 0, FL_PART | FL_CALLER},
    {"Host Frame: %S", 0, FL_PART | FL_ON_HOST},
    {"== Program hit"}, {"== Unused"}, {"== Internal"})};

static const struct fl_message_format gdb = {"cuda-gdb", CUDA, .reach = 4 * FL_KIB, FL_WORDINGS(
    {"Illegal access to address (@global)0x%a", E(PAGE_FAULT)},
    {"Illegal access to address (@shared)", E(SHARED_MEMORY)},
    {"Illegal access to address (@local)", E(LOCAL_MEMORY)},
    {"CUDA Exception: %X", E(EXCEPTION)},
    {"signal CUDA_EXCEPTION_%d, %X", E(EXCEPTION)},
    {"triggered at PC %J (%F:%l)", 0, FL_PART},
    {"<<<", 0, FL_PART | FL_AFTER_KERNEL},
    {") at %F:%l", 0, FL_PART | FL_STOPPED_AT})};

static const struct fl_message_format core_dump = {"NVIDIA's core dump", CUDA, .reach = 4 * FL_KIB, FL_WORDINGS(
    {"exception of type CUDBG_EXCEPTION_%X", E(EXCEPTION)},
    {"coredump: #%d 0x%x~%S", 0, FL_PART | FL_CALLER})};

/* Besides: %W is the verdict or else the kind, %V the kind, and %R the record's path. */
const struct fl_message_format fl_report_format = {"faultline's own report", .reach = 32 * FL_KIB, FL_WORDINGS(
    {"faultline[rank %r, pid %p]: GPU %*fault:? %W", E(FAILURE)},
    {"faultline[pid %p]: GPU %*fault:? %W", E(FAILURE)},
    {"touched page 0x%a,", E(PAGE_FAULT), FL_PART},
    {"touched 0x%a,", E(PAGE_FAULT), FL_PART},
    {"; kind: %V", 0, FL_PART},
    {"record: /%R", 0, FL_PART},
    /* json_line.c puts a report in JSON into these words. */
    {"written on %H;", 0, FL_PART},
    {"exactly in %K at %F:%l;", 0, FL_PART})};

/* NVIDIA's Xid catalogue, for driver 610. Any other number is quoted as a failure. */
#define XID(first, last, error, to_do) {first, last, {E(error), .action = FL_ACTION_##to_do}}
static const struct {
    unsigned first, last;
    struct fl_wording wording;
} xids[] = {
    XID(8, 8, TIMEOUT, RESTART), XID(13, 13, EXCEPTION, RESTART), XID(31, 31, PAGE_FAULT, RESTART),
    XID(43, 43, STOPPED, NONE), XID(108, 108, PEER_ACCESS, NONE), XID(137, 137, PEER_ACCESS, NONE),

    XID(11, 11, ENGINE, RESTART), XID(25, 25, ENGINE, RESTART), XID(32, 32, ENGINE, RESTART),
    XID(39, 41, ENGINE, RESTART), XID(60, 60, ENGINE, RESTART), XID(68, 72, ENGINE, RESTART),
    XID(75, 77, ENGINE, RESTART), XID(80, 80, ENGINE, RESTART), XID(82, 86, ENGINE, RESTART),
    XID(88, 89, ENGINE, RESTART), XID(96, 105, ENGINE, RESTART), XID(126, 135, ENGINE, RESTART),
    XID(139, 139, ENGINE, RESTART),

    XID(48, 48, ECC, RESET), XID(64, 64, ECC, RESET), XID(94, 94, CONTAINED, RESTART),
    XID(95, 95, ECC, RESET), XID(140, 140, ECC, RESET), XID(171, 172, ECC, NONE),
    XID(74, 74, NVLINK, NONE), XID(136, 136, NVLINK, RESET), XID(144, 150, NVLINK, RESET),
    XID(155, 155, NVLINK, RESET), XID(79, 79, OFF_BUS, REBOOT), XID(54, 54, HARDWARE, NONE),
    XID(110, 110, HARDWARE, RESET), XID(143, 143, HARDWARE, RESET), XID(156, 156, HARDWARE, RESET),
    XID(167, 167, HARDWARE, NONE),

    XID(119, 119, FIRMWARE_TIMEOUT, RESET), XID(120, 120, FIRMWARE, RESET), XID(62, 62, FIRMWARE, RESET),
    XID(61, 61, FIRMWARE, NONE), XID(169, 169, FIRMWARE, NONE), XID(46, 46, NEEDS_RESET, RESET),
    XID(109, 109, NEEDS_RESET, RESET), XID(154, 154, NEEDS_RESET, RESET), XID(158, 158, NEEDS_RESET, RESET),

    XID(14, 14, NOTICE, NONE), XID(37, 38, NOTICE, NONE), XID(44, 45, NOTICE, NONE),
    XID(63, 63, NOTICE, NONE), XID(66, 67, NOTICE, NONE), XID(92, 93, NOTICE, NONE),
    XID(106, 107, NOTICE, NONE), XID(121, 121, NOTICE, NONE), XID(141, 141, NOTICE, NONE),
    XID(152, 153, NOTICE, NONE), XID(157, 157, NOTICE, NONE), XID(160, 165, NOTICE, NONE),
};

/* Those of cudadebugger.h, by their names there, in cuda-gdb and in the kernel log. */
static const struct fl_wording exceptions[] = {
    {"illegal address", E(PAGE_FAULT)}, {"MMU fault", E(PAGE_FAULT)}, {"poison", E(ECC)},
    {"assert", E(ASSERTION)}, {"misaligned address", E(MISALIGNED)},
    {"out of range address", E(SHARED_MEMORY)}, {"shared memory", E(SHARED_MEMORY)},
    {"block not present", E(CLUSTER)}, {"target block not present", E(CLUSTER)},
    {"invalid address space", E(ADDRESS_SPACE)}, {"invalid const", E(ADDRESS_SPACE)},
    {"illegal constant", E(ADDRESS_SPACE)}, {"stack", E(STACK_OVERFLOW)},
    {"illegal instr", E(ILLEGAL_INSTRUCTION)}, {"misaligned reg", E(ILLEGAL_INSTRUCTION)},
    {"out of range reg", E(ILLEGAL_INSTRUCTION)}, {"call requires newer", E(ILLEGAL_INSTRUCTION)},
    {"invalid PC", E(INVALID_PC)}, {"misaligned PC", E(INVALID_PC)}, {"PC overflow", E(INVALID_PC)},
    {"arrive", E(BARRIER)}, {"barrier arrival", E(BARRIER)},
    {"TMEM", E(TENSOR_MEMORY)}, {"tensor memory", E(TENSOR_MEMORY)},
};
/* clang-format on */

const struct fl_message_format *const fl_message_formats[FL_FORMAT_COUNT] = {
    &fl_report_format,
    &nvidia_kernel,
    &fl_intel_kernel_format,
    &fl_intel_runtime_format,
    &iommu,
    &assertion,
    &own_check,
    &sanitizer,
    &gdb,
    &core_dump,
    &cuda_program,
    &ze_program,
    &any_program};

const struct fl_wording *fl_wording_of_result(uint64_t result)
{
    for (const struct fl_wording *wording = cuda_program.wordings; wording->pattern; wording++)
        if (result && (uint64_t)wording->cuda_result == result)
            return wording;
    return NULL;
}

const struct fl_wording *fl_wording_of_xid(uint64_t xid)
{
    for (size_t i = 0; i < FL_COUNT(xids); i++)
        if (xids[i].first <= xid && xid <= xids[i].last)
            return &xids[i].wording;
    return NULL;
}

const struct fl_wording *fl_wording_of_exception(struct fl_span name)
{
    static const char *const scopes[] = {"warp", "lane",     "device", "cluster",
                                         "user", "hardware", "API"};
    struct fl_fields none;

    for (size_t i = 0; i < FL_COUNT(scopes); i++)
        name.at = fl_pattern_match(name, scopes[i], &none) ?: name.at;
    for (size_t i = 0; i < FL_COUNT(exceptions); i++)
        if (fl_pattern_match(name, exceptions[i].pattern, &none))
            return &exceptions[i];
    return NULL;
}

include_HEADERS = src/faultline.h

SRC_CFLAGS = $(AM_CFLAGS) $(WERROR) -Wshadow -Wmissing-prototypes -fvisibility=hidden -fno-plt

# What the layer and the command share.
noinst_LTLIBRARIES += libcommon.la
libcommon_la_CFLAGS = $(SRC_CFLAGS)
libcommon_la_SOURCES = \
	src/base/json.c src/base/json.h \
	src/base/options.c src/base/options.h \
	src/base/text.c src/base/text.h \
	src/base/util.h \
	src/diagnose/fault_line.c src/diagnose/fault_line.h \
	src/diagnose/fault_json.c src/diagnose/fault_text.c \
	src/diagnose/advice.c src/diagnose/advice.h \
	src/diagnose/frames.c src/diagnose/frames.h \
	src/diagnose/launches.c src/diagnose/launches.h \
	src/diagnose/names.c src/diagnose/names.h \
	src/diagnose/render.h src/diagnose/render_finding.c src/diagnose/render_range.c \
	src/diagnose/verdict.c src/diagnose/verdict.h \
	src/record/format.h \
	src/record/open.c \
	src/record/reader.c src/record/reader.h

# The parts of the layer that hook nothing, which the unit tests and benchmarks link too.
noinst_LTLIBRARIES += libcore.la
libcore_la_CPPFLAGS = $(AM_CPPFLAGS) \
	-DFL_BINDIR_FROM_LIBDIR="\"`realpath -ms --relative-to='$(libdir)' '$(bindir)'`\""
libcore_la_CFLAGS = $(SRC_CFLAGS)
libcore_la_LIBADD = libcommon.la
libcore_la_SOURCES = \
	src/base/cfi.c src/base/cfi.h \
	src/base/hash.h \
	src/base/image.c src/base/image.h \
	src/base/io.c src/base/io.h \
	src/base/log.c src/base/log.h \
	src/base/memo.c src/base/memo.h \
	src/base/process.c src/base/process.h \
	src/base/python.c src/base/python.h \
	src/base/spawn.c src/base/spawn.h \
	src/base/unwind.c src/base/unwind.h \
	src/guard/arena.c src/guard/arena.h \
	src/guard/driver.h \
	src/guard/guard.c src/guard/guard.h \
	src/guard/slack.c src/guard/slack.h \
	src/guard/stock.c src/guard/stock.h \
	src/record/file.c src/record/file.h \
	src/record/folder.c src/record/folder.h \
	src/record/slots.c src/record/slots.h \
	src/record/stacks.c src/record/stacks.h \
	src/record/work.c src/record/work.h \
	src/record/writer.c src/record/writer.h \
	src/track/allocate.c src/track/allocate.h \
	src/track/announce.c src/track/announce.h \
	src/track/fault.c src/track/fault.h \
	src/track/findings.c src/track/findings.h \
	src/track/lock.c src/track/lock.h \
	src/track/map.c src/track/map.h \
	src/track/op.c src/track/op.h \
	src/track/physical.c src/track/physical.h \
	src/track/range_map.c src/track/range_map.h \
	src/track/ranges.c src/track/ranges.h \
	src/track/release.c src/track/release.h \
	src/track/residency.c src/track/residency.h

# Link-time optimization would separate the hooks from their .symver directives.
lib_LTLIBRARIES += libfaultline.la
libfaultline_la_CFLAGS = $(SRC_CFLAGS) -fno-lto
libfaultline_la_LIBADD = libcore.la
libfaultline_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete -Wl,-z,now \
	-Wl,-Bsymbolic-functions -Wl,--version-script=$(top_srcdir)/src/libfaultline.map
EXTRA_libfaultline_la_DEPENDENCIES = src/libfaultline.map
EXTRA_DIST += src/libfaultline.map
libfaultline_la_SOURCES = \
	src/api.c \
	src/intercept/dl.c \
	src/intercept/dlsym-entry.S \
	src/intercept/entries.h \
	src/intercept/exec.c \
	src/intercept/hook.c src/intercept/hook.h \
	src/intercept/layer.c src/intercept/layer.h

if HAVE_CUDA
libfaultline_la_SOURCES += \
	src/intercept/cuda/actions.h \
	src/intercept/cuda/context.c \
	src/intercept/cuda/fault.c \
	src/intercept/cuda/guard.c src/intercept/cuda/guard_queries.c \
	src/intercept/cuda/hooks.def \
	src/intercept/cuda/kernel_driver.c src/intercept/cuda/kernel_driver.h \
	src/intercept/cuda/memory.c \
	src/intercept/cuda/pool.c \
	src/intercept/cuda/vendor.c \
	src/intercept/cuda/virtual.c \
	src/intercept/cuda/work.c
endif

if HAVE_ZE
libfaultline_la_SOURCES += \
	src/intercept/ze/actions.h \
	src/intercept/ze/context.c \
	src/intercept/ze/device.c \
	src/intercept/ze/fault.c \
	src/intercept/ze/guard.c \
	src/intercept/ze/hooks.def \
	src/intercept/ze/kernel_log.c src/intercept/ze/kernel_log.h \
	src/intercept/ze/memory.c \
	src/intercept/ze/vendor.c \
	src/intercept/ze/virtual.c \
	src/intercept/ze/work.c
endif

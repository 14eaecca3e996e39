include_HEADERS = src/faultline.h

SRC_CFLAGS = $(AM_CFLAGS) $(WERROR) -Wshadow -Wmissing-prototypes -fvisibility=hidden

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
	src/record/reader.c src/record/reader.h

/* The summary of a --deep run that found nothing, so that silence is not taken for proof. */
#ifndef FL_INTERCEPT_DEEP_SUMMARY_H
#define FL_INTERCEPT_DEEP_SUMMARY_H

/* Logs what was checked, what was not, and the next command. Of a job's ranks, only the first does.
 */
void fl_deep_summarize(void);

#endif


/* The memory that this process may use: the machine's, or its control group's limit if that is lower. */
size_t memory_available(void);

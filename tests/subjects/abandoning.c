/* Its first thread exits once the background thread has failed to write a report. That takes
 * strerror, which allocates in a locale other than C. */
#include <locale.h>
#include <pthread.h>
#include <unistd.h>

int main()
{
    alarm(30);
    setlocale(LC_ALL, "");
    int ends[2];
    char said;
    if (pipe(ends) != 0 || dup2(ends[1], STDERR_FILENO) < 0 || read(ends[0], &said, 1) != 1)
        return 1;
    pthread_exit(nullptr);
}

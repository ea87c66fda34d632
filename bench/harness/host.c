/* The executable of bench/via-mtpool-plugin. Everything else, main too, is in a shared object. */
extern int main(int argc, char **argv);

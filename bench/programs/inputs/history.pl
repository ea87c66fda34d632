# Prints a history of small edits to many files, for git fast-import.
use strict;
use warnings;

my %files;
for my $commit (1 .. 1500) {
    print "commit refs/heads/main\ncommitter mtpool <> $commit +0000\ndata 0\n";
    for my $file (map { $commit * $_ % 211 } 1 .. 3) {
        my $text = $files{$file} .= "line $commit of file $file\n";
        printf "M 644 inline dir%d/file%d\ndata %d\n%s\n", $file % 13, $file, length $text, $text;
    }
}

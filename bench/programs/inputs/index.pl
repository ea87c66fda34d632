# Builds inverted indexes of generated text, on as many threads as the argument says.
use strict;
use warnings;
use threads;

sub index_text {
    my ($seed) = @_;
    my %index;
    for my $line (1 .. 5000) {
        my $text = join ' ', map { 'w' . ($seed * $line * $_) % 20011 } 1 .. 12;
        push @{ $index{$_} }, { line => $line, text => substr($text, 0, $line % 60) }
            for split / /, $text;
    }
    return scalar grep { @$_ > 2 } values %index;
}

sub index_texts {
    return join ' ', map { index_text($_) } @_;
}

my ($threads) = @ARGV;
if ($threads) {
    print $_->join, "\n" for map { threads->create(\&index_texts, $_ + 6) } 1 .. $threads;
} else {
    print index_texts(7, 11), "\n";
}

# Starts the memcached command in the arguments on loopback, and prints a digest of what each of
# several connections reads back from it.
use strict;
use warnings;
use Digest::MD5;
use IO::Socket::INET;

my $port = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1)->sockport;
my $server = fork // die "fork: $!";
exec @ARGV, qw(--listen=127.0.0.1 --threads=4 --user=nobody), "--port=$port" unless $server;
END { kill 'TERM', $server if $server }
$SIG{ALRM} = sub { die "timed out\n" };
alarm 30;

sub connect_to_server {
    for (1 .. 100) {
        my $socket = IO::Socket::INET->new("127.0.0.1:$port");
        return $socket if $socket;
        select undef, undef, undef, 0.05;
    }
    die "memcached is not listening\n";
}

for my $round (1 .. 20) {
    my @sockets = map { connect_to_server() } 1 .. 16;
    my $digest = Digest::MD5->new;
    for my $step (1 .. 20) {
        my $value = "$round." x ($step * $step);
        my $length = length $value;
        print {$sockets[$_]} "set key$_.$step 0 0 $length\r\n$value\r\nget key$_.$step\r\n"
            for 0 .. $#sockets;
        for my $socket (@sockets) {
            $digest->add(readline($socket) // die "memcached hung up\n") for 1 .. 4;
        }
    }
    print $digest->hexdigest, "\n";
}

kill 'TERM', $server;
waitpid $server, 0;
undef $server;
exit($? == 0 ? 0 : 1);

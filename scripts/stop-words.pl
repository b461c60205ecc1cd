# Writes the header of stop words for src/doc/text/language.c. Usage: perl stop-words.pl LIBSTEMMER_ARCHIVE HEADER
# The lists are those of Lingua::StopWords, most of which are Snowball's. It has none for Turkish, and its French
# lacks some of the commonest words.
use strict;
use warnings;
use Digest::SHA qw(sha256_hex);
use Encode qw(encode_utf8);
use Lingua::StopWords qw(getStopWords);

my ($stemmer, $header) = @ARGV;
my %lists = map { $_ => [map { encode_utf8($_) } keys %{ getStopWords($_, 'UTF-8') }] }
  qw(da de en es fi fr hu it nl no pt ro ru sv);
push @{ $lists{fr} }, qw(ceci cela cet cette ici ils les leurs quel quelle quelles quels sans soi);
$lists{tr} = [qw(acaba ama ancak bazı belki ben bir biz böyle bu bunu çok çünkü da daha de değil diye eğer en gibi hem hep
  her hiç için ile ise kadar ki kim mı mu mü nasıl ne neden o olan olarak onlar sen siz şey şu tüm ve veya ya yani)];

my $arrays = '';
for my $code (sort keys %lists) {
    $arrays .= "static const char *const stop_words_${code}[] = {" . join(', ', map { "\"$_\"" } sort @{ $lists{$code} }) . "};\n";
}

# Snowball does not tell its version, so it is linked statically and known by a digest.
open my $out, '>', $header or die "$header: $!";
printf $out qq(#define TEXT_LIBRARIES "Snowball %.8s, stop words %.8s"\n%s),
  Digest::SHA->new(256)->addfile($stemmer)->hexdigest, sha256_hex($arrays), $arrays;
close $out or die "$header: $!";

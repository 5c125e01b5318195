/* Ideal geometry that needs no monomer library, in angstroms and degrees.
 *
 * Amino acids and their links: Engh and Huber, Acta Cryst. A47, 392 (1991), and International Tables F, 382 (2001).
 * Nucleotides: Parkinson et al., Acta Cryst. D52, 57 (1996); Clowney et al. and Gelbin et al., JACS 118, 509 and 519
 * (1996). Glycosidic links: typical values for pyranoses.
 *
 * An entry is a kind, a name and its items, up to a semicolon. A later item replaces an earlier one of the same atoms.
 *   A-B=1.5              a bond               A-B-C=109            an angle
 *   chi:A-B-C-D=60/3     a torsion/its period chiral:A-B-C-D=+     a centre, first, and the sign of its volume
 *   plane:A-B-C-D        a plane              A+2                  A bears two hydrogens
 *   @name                the items of an earlier entry             >A   an atom of a link's second residue
 * A residue's group follows its name. A link's name is followed by the group or residue on each side. */
#include "bridge/topology.hpp"

const char *const bridge::STANDARD_TABLE = R"(
part carboxyl  C-O=1.249 C-OXT=1.249 CA-C-O=118.3 CA-C-OXT=118.3 O-C-OXT=123.4 plane:CA-C-O-OXT ;
part amide     C-O=1.231 CA-C-O=120.4 ;
part backbone  N-CA=1.459 CA-C=1.525 N-CA-C=111.0 @carboxyl N+3 ;
part beta      @backbone CA-CB=1.532 N-CA-CB=110.6 C-CA-CB=110.4 chiral:CA-N-C-CB=+ CA+1 ;
part gamma     @beta CB-CG=1.520 CA-CB-CG=113.6 chi:N-CA-CB-CG=60/3 CB+2 ;
part delta     @gamma CG-CD=1.517 CB-CG-CD=111.6 chi:CA-CB-CG-CD=60/3 CG+2 ;
part phenyl    @gamma CB-CG=1.510 CG-CD1=1.387 CG-CD2=1.387 CD1-CE1=1.388 CD2-CE2=1.388 CE1-CZ=1.381 CE2-CZ=1.381
               CB-CG-CD1=120.9 CB-CG-CD2=120.9 CD1-CG-CD2=118.2 CG-CD1-CE1=121.0 CG-CD2-CE2=121.0 CD1-CE1-CZ=119.9
               CD2-CE2-CZ=119.9 CE1-CZ-CE2=120.0 CD1+1 CD2+1 CE1+1 CE2+1 ;

residue GLY peptide  @backbone N-CA=1.456 CA-C=1.514 N-CA-C=113.1 CA+2 ;
residue ALA peptide  @beta CA-CB=1.520 N-CA-CB=110.1 C-CA-CB=110.1 CB+3 ;
residue SER peptide  @beta CA-CB=1.525 CB-OG=1.418 CA-CB-OG=111.2 chi:N-CA-CB-OG=60/3 CB+2 OG+1 ;
residue CYS peptide  @beta CA-CB=1.526 CB-SG=1.812 CA-CB-SG=114.2 chi:N-CA-CB-SG=60/3 CB+2 SG+1 ;
residue THR peptide  @beta C-CA-CB=111.6 CB-OG1=1.428 CB-CG2=1.519 CA-CB-OG1=109.0 CA-CB-CG2=112.4 OG1-CB-CG2=110.0
               chiral:CB-CA-OG1-CG2=+ chi:N-CA-CB-OG1=60/3 CB+1 OG1+1 CG2+3 ;
residue VAL peptide  @beta CA-CB=1.543 N-CA-CB=111.5 C-CA-CB=111.4 CB-CG1=1.524 CB-CG2=1.524 CA-CB-CG1=110.9
               CA-CB-CG2=110.9 CG1-CB-CG2=110.9 chi:N-CA-CB-CG1=60/3 CB+1 CG1+3 CG2+3 ;
residue ILE peptide  @beta CA-CB=1.544 C-CA-CB=111.6 CB-CG1=1.536 CB-CG2=1.524 CG1-CD1=1.513 CA-CB-CG1=111.0
               CA-CB-CG2=110.9 CG1-CB-CG2=111.4 CB-CG1-CD1=113.9 chiral:CB-CA-CG1-CG2=+ chi:N-CA-CB-CG1=60/3
               chi:CA-CB-CG1-CD1=60/3 CB+1 CG1+2 CG2+3 CD1+3 ;
residue LEU peptide  @gamma CA-CB-CG=115.3 CG-CD1=1.514 CG-CD2=1.514 CB-CG-CD1=111.0 CB-CG-CD2=111.0 CD1-CG-CD2=110.5
               chi:CA-CB-CG-CD1=60/3 CG+1 CD1+3 CD2+3 ;
residue ASP peptide  @gamma CB-CG=1.513 CG-OD1=1.249 CG-OD2=1.249 CB-CG-OD1=118.3 CB-CG-OD2=118.3 OD1-CG-OD2=123.4
               plane:CB-CG-OD1-OD2 ;
residue ASN peptide  @gamma CB-CG=1.506 CG-OD1=1.235 CG-ND2=1.324 CB-CG-OD1=121.5 CB-CG-ND2=116.6 OD1-CG-ND2=121.9
               plane:CB-CG-OD1-ND2 ND2+2 ;
residue GLU peptide  @delta CB-CG-CD=114.2 CD-OE1=1.252 CD-OE2=1.252 CG-CD-OE1=118.3 CG-CD-OE2=118.3 OE1-CD-OE2=123.4
               plane:CG-CD-OE1-OE2 ;
residue GLN peptide  @delta CG-CD=1.506 CD-OE1=1.235 CD-NE2=1.324 CG-CD-OE1=121.5 CG-CD-NE2=116.6 OE1-CD-NE2=121.9
               plane:CG-CD-OE1-NE2 NE2+2 ;
residue LYS peptide  @delta CD-CE=1.508 CE-NZ=1.486 CG-CD-CE=111.9 CD-CE-NZ=111.7 chi:CB-CG-CD-CE=60/3
               chi:CG-CD-CE-NZ=60/3 CD+2 CE+2 NZ+3 ;
residue ARG peptide  @delta CD-NE=1.460 NE-CZ=1.326 CZ-NH1=1.326 CZ-NH2=1.326 CG-CD-NE=111.8 CD-NE-CZ=123.6
               NE-CZ-NH1=120.3 NE-CZ-NH2=120.3 NH1-CZ-NH2=119.4 chi:CB-CG-CD-NE=60/3 plane:CD-NE-CZ-NH1-NH2
               CD+2 NE+1 NH1+2 NH2+2 ;
residue MET peptide  @gamma CB-CG=1.509 CG-SD=1.807 SD-CE=1.791 CB-CG-SD=112.4 CG-SD-CE=100.2 chi:CA-CB-CG-SD=60/3
               CG+2 CE+3 ;
residue MSE peptide  @gamma CG-SE=1.95 SE-CE=1.95 CB-CG-SE=112.7 CG-SE-CE=98.9 chi:CA-CB-CG-SE=60/3 CG+2 CE+3 ;
residue PHE peptide  @phenyl plane:CB-CG-CD1-CD2-CE1-CE2-CZ CZ+1 ;
residue TYR peptide  @phenyl CZ-OH=1.374 CE1-CZ-OH=120.0 CE2-CZ-OH=120.0 plane:CB-CG-CD1-CD2-CE1-CE2-CZ-OH OH+1 ;
residue HIS peptide  @gamma CB-CG=1.497 CG-ND1=1.378 CG-CD2=1.354 ND1-CE1=1.321 CD2-NE2=1.374 CE1-NE2=1.321
               CB-CG-ND1=122.7 CB-CG-CD2=131.2 ND1-CG-CD2=106.1 CG-ND1-CE1=109.3 ND1-CE1-NE2=108.4 CE1-NE2-CD2=109.0
               CG-CD2-NE2=107.2 plane:CB-CG-ND1-CD2-CE1-NE2 CD2+1 CE1+1 ;
residue TRP peptide  @gamma CB-CG=1.498 CG-CD1=1.363 CG-CD2=1.432 CD1-NE1=1.375 NE1-CE2=1.371 CD2-CE2=1.409
               CD2-CE3=1.399 CE2-CZ2=1.393 CE3-CZ3=1.380 CZ2-CH2=1.369 CZ3-CH2=1.396 CB-CG-CD1=127.0 CB-CG-CD2=126.7
               CD1-CG-CD2=106.3 CG-CD1-NE1=110.1 CD1-NE1-CE2=109.0 NE1-CE2-CD2=107.3 CG-CD2-CE2=107.3
               CG-CD2-CE3=133.9 NE1-CE2-CZ2=130.4 CE2-CD2-CE3=118.7 CD2-CE2-CZ2=122.3 CE2-CZ2-CH2=117.4
               CZ2-CH2-CZ3=121.6 CE3-CZ3-CH2=121.2 CD2-CE3-CZ3=118.8 plane:CB-CG-CD1-CD2-NE1-CE2-CE3-CZ2-CZ3-CH2
               CD1+1 NE1+1 CE3+1 CZ2+1 CZ3+1 CH2+1 ;
residue PRO P-peptide  @beta N-CA=1.468 N-CA-C=112.1 N-CA-CB=103.3 C-CA-CB=111.7 CB-CG=1.495 CG-CD=1.502 N-CD=1.474
               CA-CB-CG=104.8 CB-CG-CD=106.5 CG-CD-N=103.2 CA-N-CD=111.7 N+2 CB+2 CG+2 CD+2 ;
residue HOH non-polymer  O+2 ;

part sugar     P-OP1=1.485 P-OP2=1.485 P-OP3=1.510 P-O5'=1.593 OP1-P-OP2=119.6 OP1-P-O5'=108.2 OP2-P-O5'=108.2
               OP1-P-OP3=108.0 OP2-P-OP3=108.0 OP3-P-O5'=104.0 P-O5'-C5'=120.9 O5'-C5'=1.425 C5'-C4'=1.510
               C4'-C3'=1.526 C3'-C2'=1.522 C2'-C1'=1.525 O4'-C1'=1.417 O4'-C4'=1.450 C3'-O3'=1.427 O5'-C5'-C4'=110.2
               C5'-C4'-C3'=115.1 C5'-C4'-O4'=109.3 O4'-C4'-C3'=105.5 C4'-C3'-C2'=102.9 C3'-C2'-C1'=102.1
               C2'-C1'-O4'=106.2 C1'-O4'-C4'=109.6 C4'-C3'-O3'=110.5 C2'-C3'-O3'=110.8 chiral:C4'-O4'-C3'-C5'=-
               chiral:C3'-O3'-C4'-C2'=+ C5'+2 C4'+1 C3'+1 C2'+2 C1'+1 O3'+1 ;
part ribose    C2'-O2'=1.413 C1'-C2'-O2'=110.6 C3'-C2'-O2'=113.3 chiral:C2'-O2'-C1'-C3'=- C2'+1 O2'+1 ;
part purine    @sugar C1'-N9=1.461 O4'-C1'-N9=108.2 C2'-C1'-N9=113.4 chiral:C1'-O4'-N9-C2'=- C5-N7=1.388 C8-N9=1.374
               N9-C4=1.374 C8+1 ;
part pyrimidine  @sugar C1'-N1=1.471 O4'-C1'-N1=108.2 C2'-C1'-N1=113.4 chiral:C1'-O4'-N1-C2'=- C5-C6=1.339 C6+1 ;

residue DA DNA  @purine N1-C2=1.339 C2-N3=1.331 N3-C4=1.344 C4-C5=1.383 C5-C6=1.406 C6-N1=1.351 N7-C8=1.311
               C6-N6=1.335 C6-N1-C2=118.6 N1-C2-N3=129.3 C2-N3-C4=110.6 N3-C4-C5=126.8 C4-C5-C6=117.0 C5-C6-N1=117.7
               C4-C5-N7=110.7 C5-N7-C8=103.9 N7-C8-N9=113.8 C8-N9-C4=105.8 N9-C4-C5=105.8 N3-C4-N9=127.4
               C6-C5-N7=132.3 N1-C6-N6=118.6 C5-C6-N6=123.7 C8-N9-C1'=127.7 C4-N9-C1'=126.3
               plane:C1'-N9-C8-N7-C5-C6-N6-N1-C2-N3-C4 C2+1 N6+2 ;
residue DG DNA  @purine N1-C2=1.373 C2-N3=1.323 N3-C4=1.350 C4-C5=1.379 C5-C6=1.419 C6-N1=1.391 N7-C8=1.305
               C2-N2=1.341 C6-O6=1.237 C6-N1-C2=125.1 N1-C2-N3=123.9 C2-N3-C4=111.9 N3-C4-C5=128.6 C4-C5-C6=118.8
               C5-C6-N1=111.5 C4-C5-N7=110.8 C5-N7-C8=104.3 N7-C8-N9=113.1 C8-N9-C4=106.4 N9-C4-C5=105.4
               N3-C4-N9=126.0 C6-C5-N7=130.4 N1-C2-N2=116.2 N3-C2-N2=119.9 N1-C6-O6=119.9 C5-C6-O6=128.6
               C8-N9-C1'=127.0 C4-N9-C1'=126.5 plane:C1'-N9-C8-N7-C5-C6-O6-N1-C2-N2-N3-C4 N1+1 N2+2 ;
residue DC DNA  @pyrimidine N1-C2=1.397 C2-N3=1.353 N3-C4=1.335 C4-C5=1.425 C6-N1=1.367 C2-O2=1.240 C4-N4=1.335
               C6-N1-C2=120.3 N1-C2-N3=119.2 C2-N3-C4=119.9 N3-C4-C5=121.9 C4-C5-C6=117.4 C5-C6-N1=121.0
               N1-C2-O2=118.9 N3-C2-O2=121.9 N3-C4-N4=118.0 C5-C4-N4=120.2 C6-N1-C1'=120.8 C2-N1-C1'=118.8
               plane:C1'-N1-C2-O2-N3-C4-N4-C5-C6 C5+1 N4+2 ;
residue DT DNA  @pyrimidine N1-C2=1.376 C2-N3=1.373 N3-C4=1.382 C4-C5=1.445 C6-N1=1.378 C2-O2=1.220 C4-O4=1.228
               C5-C7=1.496 C6-N1-C2=121.3 N1-C2-N3=114.6 C2-N3-C4=127.2 N3-C4-C5=115.2 C4-C5-C6=118.0 C5-C6-N1=123.7
               N1-C2-O2=123.1 N3-C2-O2=122.3 N3-C4-O4=119.9 C5-C4-O4=124.9 C4-C5-C7=119.0 C6-C5-C7=122.9
               C6-N1-C1'=120.4 C2-N1-C1'=118.2 plane:C1'-N1-C2-O2-N3-C4-O4-C5-C7-C6 N3+1 C7+3 ;
residue DU DNA  @pyrimidine N1-C2=1.381 C2-N3=1.373 N3-C4=1.380 C4-C5=1.431 C6-N1=1.375 C2-O2=1.219 C4-O4=1.232
               C6-N1-C2=121.0 N1-C2-N3=114.9 C2-N3-C4=127.0 N3-C4-C5=114.6 C4-C5-C6=119.7 C5-C6-N1=122.7
               N1-C2-O2=122.8 N3-C2-O2=122.2 N3-C4-O4=119.4 C5-C4-O4=125.9 C6-N1-C1'=121.2 C2-N1-C1'=117.7
               plane:C1'-N1-C2-O2-N3-C4-O4-C5-C6 N3+1 C5+1 ;
residue A RNA  @DA @ribose ;
residue G RNA  @DG @ribose ;
residue C RNA  @DC @ribose ;
residue U RNA  @DU @ribose ;

part peptide   C->N=1.336 CA-C->N=116.8 O-C->N=122.8 C->N->CA=121.7 omega:CA-C->N->CA=180/0 plane:CA-C-O->N ;
link TRANS peptide peptide      @peptide ;
link CIS peptide peptide        @peptide CA-C->N=119.0 O-C->N=120.6 C->N->CA=127.0 omega:CA-C->N->CA=0/0 ;
link PTRANS peptide P-peptide   @peptide CA-C->N=118.0 O-C->N=121.6 C->N->CA=119.9 C->N->CD=128.4 ;
link PCIS peptide P-peptide     @CIS C->N->CD=121.3 ;
link NMTRANS peptide M-peptide  @peptide C->N->CA=120.0 C->N->CN=122.0 ;
link NMCIS peptide M-peptide    @CIS C->N->CA=123.0 C->N->CN=119.0 ;
link p DNA/RNA DNA/RNA          O3'->P=1.607 C3'-O3'->P=119.7 O3'->P->O5'=104.0 O3'->P->OP1=108.0 O3'->P->OP2=108.0 ;
link disulf CYS CYS             SG->SG=2.033 CB-SG->SG=103.8 SG->SG->CB=103.8 ;
link pyr-ASN pyranose ASN       C1->ND2=1.44 O5-C1->ND2=108.0 C2-C1->ND2=111.0 C1->ND2->CG=122.0
                                plane:C1->ND2->CG->OD1 ;
link pyr-SER pyranose SER       C1->OG=1.41 O5-C1->OG=110.0 C2-C1->OG=108.0 C1->OG->CB=114.0 ;
link pyr-THR pyranose THR       C1->OG1=1.41 O5-C1->OG1=110.0 C2-C1->OG1=108.0 C1->OG1->CB=115.0 ;
)";

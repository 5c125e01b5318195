/* Applies monomer dictionaries, with their links and modifications, to a model. */
#include "bridge/internal.hpp"

#include <gemmi/modify.hpp>
#include <gemmi/topo.hpp>

#include <set>
#include <sstream>

namespace bridge {

namespace {

using gemmi::Topo;
using std::string;

constexpr double CHIRAL_SIGMA = 0.2, UNKNOWN_LINK_SIGMA = 0.05, CIS_DEGREES = 60, LONGEST_DISULFIDE = 2.5;
constexpr double USUAL_PEPTIDE_BOND = 1.33, LONGEST_PEPTIDE_BOND = 4, POOR_BOND_ERROR = 0.15;

struct List {
    std::vector<int32_t> atoms;
    std::vector<double> parameters;
    int64_t count = 0;

    template <class Atoms>
    void add(const Atoms &members, std::initializer_list<double> numbers) {
        for (double number : numbers)
            if (!std::isfinite(number))
                return;
        for (const gemmi::Atom *atom : members)
            atoms.push_back(atom->serial);
        parameters.insert(parameters.end(), numbers), count++;
    }

    RestraintList view() const {
        return {count, atoms.data(), parameters.data()};
    }
};

struct OwnedRestraints : Restraints {
    List bonds, angles, torsions, chirals, planes;
    std::vector<int32_t> plane_starts = {0};
    std::set<string> warned;
    string warning_text;

    void warn(const string &text) {
        if (warned.insert(text).second)
            warning_text += text + '\n';
    }
};

#ifdef GEMMI_HEADERS_ONLY
void read_dictionary(gemmi::MonLib &library, gemmi::cif::Document document) {
    library.add_monomers_if_present(document);
    gemmi::insert_chemlinks(document, library.links);
    gemmi::insert_chemmods(document, library.modifications);
    gemmi::insert_comp_list(document, library.residue_infos);
    if (gemmi::cif::Block *list = document.find_block("comp_list"))
        for (auto row : list->find("_chem_comp.", {"id", "group"}))
            if (auto found = library.monomers.find(row.str(0));
                found != library.monomers.end() && found->second.group.empty())
                found->second.group = row.str(1);
}

std::unique_ptr<Topo> apply_library(gemmi::Structure &structure, size_t member, gemmi::MonLib &library, bool poor) {
    std::ostringstream ignored;
    auto topology = std::make_unique<Topo>();
    for (gemmi::Chain &chain : structure.models[member].chains)
        for (gemmi::Residue &residue : chain.residues)
            if (const gemmi::Residue *next = poor ? nullptr : chain.next_residue(residue))
                residue.is_cis = std::fabs(gemmi::calculate_omega(residue, *next)) < gemmi::rad(CIS_DEGREES);
    topology->warnings = &ignored;
    topology->initialize_refmac_topology(structure, structure.models[member], library, true);
    topology->finalize_refmac_topology(library);
    return topology;
}
#else
void read_dictionary(gemmi::MonLib &library, const gemmi::cif::Document &document) {
    library.read_monomer_doc(document);
}

std::unique_ptr<Topo> apply_library(gemmi::Structure &structure, size_t member, gemmi::MonLib &library, bool poor) {
    const gemmi::Logger ignored = {[](const string &) {}};
    return gemmi::prepare_topology(structure, library, member, gemmi::HydrogenChange::NoChange, false, ignored, true,
                                   poor);
}
#endif

bool are_in_turn(const gemmi::Residue &before, const gemmi::Residue &after) {
    return *after.seqid.num - *before.seqid.num == 1 && before.subchain == after.subchain;
}

string describe_pair(const gemmi::Chain &chain, const gemmi::Residue &before, const gemmi::Residue &after) {
    return "residues " + before.seqid.str() + " and " + after.seqid.str() + " of chain " + chain.name;
}

/* Many files leave them out, and their sulphurs would then repel. */
void add_disulfides(gemmi::Structure &structure) {
    std::vector<gemmi::CRA> sulphurs;
    for (gemmi::CRA at : structure.models[0].all())
        if (at.residue->name == "CYS" && at.atom->name == "SG")
            sulphurs.push_back(at);
    std::set<const gemmi::Residue *> linked;
    for (const gemmi::Connection &link : structure.connections)
        for (const gemmi::AtomAddress &end : {link.partner1, link.partner2})
            if (end.atom_name == "SG")
                linked.insert(structure.models[0].find_cra(end, true).residue);
    for (auto a = sulphurs.begin(); a != sulphurs.end(); ++a) {
        for (auto b = sulphurs.begin(); b != a; ++b) {
            if (a->residue == b->residue || linked.count(a->residue) || linked.count(b->residue) ||
                !a->atom->same_conformer(*b->atom) || a->atom->pos.dist(b->atom->pos) > LONGEST_DISULFIDE)
                continue;
            gemmi::Connection &link = structure.connections.emplace_back();
            link.type = gemmi::Connection::Disulf, link.asu = gemmi::Asu::Same;
            link.partner1 = gemmi::make_address(*a->chain, *a->residue, *a->atom);
            link.partner2 = gemmi::make_address(*b->chain, *b->residue, *b->atom);
        }
    }
}

/* Links through symmetry are left to `contacts`. */
void prepare_links(gemmi::Structure &structure) {
    add_disulfides(structure);
    gemmi::vector_remove_if(structure.connections, [](const gemmi::Connection &link) {
        return link.type == gemmi::Connection::Hydrog || link.asu == gemmi::Asu::Different;
    });
}

/* Then omega says little, and cis peptides are only those that the file lists. */
bool has_poor_peptides(const gemmi::Structure &structure) {
    int balance = 0;
    for (const gemmi::Chain &chain : structure.models[0].chains) {
        for (size_t i = 1; i < chain.residues.size(); i++) {
            const gemmi::Atom *carbon = chain.residues[i - 1].get_c(), *nitrogen = chain.residues[i].get_n();
            if (carbon && nitrogen && are_in_turn(chain.residues[i - 1], chain.residues[i]))
                balance += std::fabs(carbon->pos.dist(nitrogen->pos) - USUAL_PEPTIDE_BOND) > POOR_BOND_ERROR ? 1 : -1;
        }
    }
    return balance > 0;
}

/* gemmi links residues only within 2 angstroms, which a poor model exceeds. This copy's coordinates serve the topology
 * alone, so a stretched peptide bond between residues that are numbered in turn is simply shortened. */
void close_peptide_bonds(OwnedRestraints &made, gemmi::Structure &structure) {
    int count = 0;
    string example;
    for (gemmi::Model &member : structure.models) {
        for (gemmi::Chain &chain : member.chains) {
            for (size_t i = 1; i < chain.residues.size(); i++) {
                gemmi::Residue &before = chain.residues[i - 1], &after = chain.residues[i];
                const gemmi::Atom *carbon = before.get_c();
                gemmi::Atom *nitrogen = after.find_atom("N", '*', gemmi::El::N);
                const double length =
                    carbon && nitrogen && are_in_turn(before, after) ? carbon->pos.dist(nitrogen->pos) : 0;
                if (length <= USUAL_PEPTIDE_BOND * 1.5 || length > LONGEST_PEPTIDE_BOND)
                    continue;
                nitrogen->pos = carbon->pos + (nitrogen->pos - carbon->pos) * (USUAL_PEPTIDE_BOND / length);
                example = count++ ? example : describe_pair(chain, before, after);
            }
        }
    }
    if (count)
        made.warn(std::to_string(count) + " peptide bond(s) are longer than 2 angstroms, as between " + example +
                  "; they are linked all the same");
}

void check_residues(const gemmi::Structure &structure, const gemmi::MonLib &library) {
    for (const gemmi::Model &member : structure.models)
        for (const gemmi::Chain &chain : member.chains)
            for (const gemmi::Residue &residue : chain.residues)
                if (!library.monomers.count(residue.name))
                    gemmi::fail("there is no dictionary for residue ", residue.name, " (", chain.name, " ",
                                residue.seqid.str(), ")");
}

void warn_of_breaks(OwnedRestraints &made, const Topo &topology) {
    for (const Topo::ChainInfo &chain : topology.chain_infos)
        for (const Topo::ResInfo &residue : chain.res_infos)
            for (const Topo::Link &link : residue.prev)
                if (link.link_id == "gap" && are_in_turn(*link.res1, *link.res2))
                    made.warn(describe_pair(chain.chain_ref, *link.res1, *link.res2) +
                              " are too far apart to be linked, so the chain is broken there");
}

bool is_restrained_torsion(const string &label) {
    return gemmi::starts_with(label, "chi") || label == "omega";
}

void copy_restraints(OwnedRestraints &made, const Topo &topology) {
    auto positive = [](double sigma) { return sigma > 0 ? sigma : NAN; };
    for (const Topo::Bond &bond : topology.bonds)
        made.bonds.add(bond.atoms, {bond.restr->value, positive(bond.restr->esd)});
    for (const Topo::Angle &angle : topology.angles)
        made.angles.add(angle.atoms, {angle.restr->value, positive(angle.restr->esd)});
    for (const Topo::Torsion &torsion : topology.torsions)
        if (is_restrained_torsion(torsion.restr->label))
            made.torsions.add(torsion.atoms,
                              {torsion.restr->value, positive(torsion.restr->esd), double(torsion.restr->period)});
    for (const Topo::Chirality &centre : topology.chirs) {
        const double volume = topology.ideal_chiral_abs_volume(centre);
        const gemmi::ChiralityType hand = centre.restr->sign;
        made.chirals.add(centre.atoms, {hand == gemmi::ChiralityType::Negative ? -volume : volume, CHIRAL_SIGMA,
                                        double(hand == gemmi::ChiralityType::Both)});
    }
    for (const Topo::Plane &plane : topology.planes) {
        made.planes.add(plane.atoms, {positive(plane.restr->esd)});
        made.plane_starts.resize(size_t(made.planes.count) + 1, int32_t(made.planes.atoms.size()));
    }
}

/* A link that no dictionary describes, such as a metal's, keeps the length that it has. */
void add_unknown_links(OwnedRestraints &made, const Topo &topology, const gemmi::Structure &structure, size_t member) {
    for (const gemmi::Connection &link : structure.connections) {
        const std::array<const gemmi::Atom *, 2> ends = {structure.models[member].find_cra(link.partner1, true).atom,
                                                         structure.models[member].find_cra(link.partner2, true).atom};
        if (ends[0] && ends[1] && !topology.take_bond(ends[0], ends[1]) && ends[0]->pos.dist(ends[1]->pos) < 4)
            made.bonds.add(ends, {ends[0]->pos.dist(ends[1]->pos), UNKNOWN_LINK_SIGMA});
    }
}

} // namespace

} // namespace bridge

const char *restraints_make(const Model *model, const FileBytes *dictionaries, int count, const Restraints **result) {
    using namespace bridge;
    return guarded([&] {
        gemmi::MonLib library;
        for (int i = 0; i < count; i++)
            read_dictionary(library, parse_cif(dictionaries[i]));
        gemmi::Structure structure = owner_of(model).structure;
        check_residues(structure, library);
        prepare_links(structure);
        auto made = std::make_shared<OwnedRestraints>();
        const bool poor = has_poor_peptides(structure);
        close_peptide_bonds(*made, structure);
        for (size_t member = 0; member < structure.models.size(); member++) {
            const std::unique_ptr<Topo> topology = apply_library(structure, member, library, poor);
            number_atoms(structure.models[member], model->offsets[member]);
            warn_of_breaks(*made, *topology);
            copy_restraints(*made, *topology);
            add_unknown_links(*made, *topology, structure, member);
        }
        made->bond = made->bonds.view(), made->angle = made->angles.view(), made->torsion = made->torsions.view();
        made->chiral = made->chirals.view(), made->plane = made->planes.view();
        made->plane_offsets = made->plane_starts.data(), made->warnings = made->warning_text.c_str();
        hand_over(made, result);
    });
}

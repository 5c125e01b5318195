/* Applies monomer dictionaries, with their links and modifications, to a model. */
#include "bridge/topology.hpp"

#include <gemmi/topo.hpp>

#include <sstream>

namespace bridge {

namespace {

using gemmi::Topo;
using std::string;

constexpr double CHIRAL_SIGMA = 0.2, CIS_DEGREES = 60;
constexpr double LINK_ANGLE_SIGMA = 4, LEAST_LINK_ANGLE = 102, MOST_LINK_ANGLE = 126;
constexpr double LINK_PLANE_SIGMA = 0.02, LONGEST_CARBONYL = 1.3;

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
        parameters.insert(parameters.end(), numbers);
        count++;
    }

    RestraintList view() const {
        return {count, atoms.data(), parameters.data()};
    }
};

struct OwnedRestraints : Restraints {
    List bonds, angles, torsions, chirals, planes;
    std::vector<int32_t> plane_starts = {0};
    Findings findings;

    template <class Atoms>
    void add_plane(const Atoms &atoms, double sigma) {
        planes.add(atoms, {sigma});
        plane_starts.resize(size_t(planes.count) + 1, int32_t(planes.atoms.size()));
    }
};

#ifdef GEMMI_HEADERS_ONLY
std::unique_ptr<Topo> apply_library(gemmi::Structure &structure, gemmi::MonLib &library, bool poor) {
    std::ostringstream ignored;
    auto topology = std::make_unique<Topo>();
    for (gemmi::Chain &chain : structure.models[0].chains)
        for (gemmi::Residue &residue : chain.residues)
            if (const gemmi::Residue *next = poor ? nullptr : chain.next_residue(residue))
                residue.is_cis = std::fabs(gemmi::calculate_omega(residue, *next)) < gemmi::rad(CIS_DEGREES);
    topology->warnings = &ignored;
    topology->initialize_refmac_topology(structure, structure.models[0], library, true);
    topology->finalize_refmac_topology(library);
    return topology;
}
#else
std::unique_ptr<Topo> apply_library(gemmi::Structure &structure, gemmi::MonLib &library, bool poor) {
    const gemmi::Logger ignored = {[](const string &) {}};
    return gemmi::prepare_topology(structure, library, 0, gemmi::HydrogenChange::NoChange, false, ignored, true, poor);
}
#endif

bool is_restrained_torsion(const string &label) {
    return gemmi::starts_with(label, "chi") || label == "omega";
}

void copy_restraints(OwnedRestraints &made, const Topo &topology, bool nuclei) {
    auto positive = [](double sigma) { return sigma > 0 ? sigma : NAN; };
    for (const Topo::Bond &bond : topology.bonds)
        made.bonds.add(bond.atoms, {nuclei && !std::isnan(bond.restr->value_nucleus) ? bond.restr->value_nucleus
                                                                                     : bond.restr->value,
                                    positive(bond.restr->esd)});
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
    for (const Topo::Plane &plane : topology.planes)
        made.add_plane(plane.atoms, positive(plane.restr->esd));
}

/* gemmi would take a link between neighbours in a polymer for the backbone's. */
void declare_links(gemmi::Structure &structure, const std::vector<AtomPair> &links) {
    for (const AtomPair &pair : links) {
        if (are_neighbours_in_polymer(pair))
            continue;
        gemmi::Connection &link = structure.connections.emplace_back();
        link.type = gemmi::Connection::Covale;
        link.asu = gemmi::Asu::Same;
        link.partner1 = gemmi::make_address(*pair[0].chain, *pair[0].residue, *pair[0].atom);
        link.partner2 = gemmi::make_address(*pair[1].chain, *pair[1].residue, *pair[1].atom);
    }
}

void hold_angles(OwnedRestraints &made, const Topo &topology, const gemmi::Atom *vertex, const gemmi::Atom *end) {
    const auto bonds = topology.bond_index.equal_range(vertex);
    for (auto bond = bonds.first; bond != bonds.second; ++bond) {
        const gemmi::Atom *other = bond->second->atoms[bond->second->atoms[0] == vertex];
        const double angle = gemmi::deg(gemmi::calculate_angle(other->pos, vertex->pos, end->pos));
        if (!other->is_hydrogen() && other->same_conformer(*end))
            made.angles.add(std::array{other, vertex, end},
                            {std::clamp(angle, LEAST_LINK_ANGLE, MOST_LINK_ANGLE), LINK_ANGLE_SIGMA});
    }
}

/* An amide's or an ester's carbon is flat. One that a link has made tetrahedral, as a ketone's, has a fourth bond. */
void hold_carbonyl(OwnedRestraints &made, const Topo &topology, const gemmi::Atom *vertex, const gemmi::Atom *end) {
    std::vector<const gemmi::Atom *> plane = {vertex, end};
    bool is_carbonyl = false;
    const auto bonds = topology.bond_index.equal_range(vertex);
    for (auto bond = bonds.first; bond != bonds.second; ++bond) {
        const gemmi::Atom *other = bond->second->atoms[bond->second->atoms[0] == vertex];
        if (other->is_hydrogen() || !other->same_conformer(*end))
            continue;
        plane.push_back(other);
        is_carbonyl |= other->element == gemmi::El::O && bond->second->restr->value < LONGEST_CARBONYL &&
                       other->pos.dist(vertex->pos) < LONGEST_CARBONYL + 0.05;
    }
    if (is_carbonyl && vertex->element == gemmi::El::C && plane.size() == 4)
        made.add_plane(plane, LINK_PLANE_SIGMA);
}

/* A link that no dictionary describes keeps its length and its angles, as far as they are plausible. */
void add_unknown_link(OwnedRestraints &made, const Topo &topology, const gemmi::Atom *a, const gemmi::Atom *b) {
    const IdealBond ideal = link_bond(a->element.atomic_number(), b->element.atomic_number(), a->pos.dist(b->pos));
    made.bonds.add(std::array{a, b}, {ideal.length, ideal.sigma});
    if (a->element.is_metal() || b->element.is_metal())
        return;
    hold_angles(made, topology, a, b);
    hold_angles(made, topology, b, a);
    hold_carbonyl(made, topology, a, b);
    hold_carbonyl(made, topology, b, a);
}

void restrain_member(OwnedRestraints &made, const OwnedModel &model, size_t member, gemmi::MonLib &library,
                     const RestraintChoice &choice) {
    gemmi::Structure structure = polymers_of(model, member, library, choice.hydrogens, made.findings);
    std::vector<gemmi::CRA> atoms(size_t(model.atoms), gemmi::CRA{});
    for (gemmi::CRA at : structure.models[0].all())
        atoms[size_t(at.atom->serial)] = at;
    const std::vector<AtomPair> links = find_links(model, member, atoms, choice, library, made.findings);
    declare_links(structure, links);
    const bool poor = has_poor_peptides(structure.models[0]);
    close_polymer_bonds(structure.models[0], made.findings);
    const std::unique_ptr<Topo> topology = apply_library(structure, library, poor);
    for (size_t serial = 0; serial < atoms.size(); serial++) /* gemmi may have renumbered them */
        if (atoms[serial].atom)
            atoms[serial].atom->serial = int(serial);
    copy_restraints(made, *topology, choice.nuclei);
    for (const AtomPair &pair : links)
        if (!topology->take_bond(pair[0].atom, pair[1].atom))
            add_unknown_link(made, *topology, pair[0].atom, pair[1].atom);
}

} // namespace

} // namespace bridge

const char *restraints_make(const AtomicModel *model, const RestraintChoice *choice, const Restraints **result) {
    using namespace bridge;
    return guarded([&] {
        gemmi::MonLib library = read_dictionaries(choice->dictionaries, owner_of(model));
        auto made = std::make_shared<OwnedRestraints>();
        for (size_t member = 0; member < size_t(model->members); member++)
            restrain_member(*made, owner_of(model), member, library, *choice);
        made->bond = made->bonds.view();
        made->angle = made->angles.view();
        made->torsion = made->torsions.view();
        made->chiral = made->chirals.view();
        made->plane = made->planes.view();
        made->plane_offsets = made->plane_starts.data();
        made->refusal = made->findings.refusal.c_str();
        made->warnings = made->findings.warnings.c_str();
        made->note = made->findings.note.c_str();
        hand_over(made, result);
    });
}
